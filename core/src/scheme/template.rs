//! The `{placeholder}` texts of a description: what is signed, and where labels come from.

/// One piece of the signed message.
#[derive(PartialEq, Eq)]
pub(crate) enum SignedPart {
    Text(String),
    Header(usize),
    Timestamp,
    Url,
    Body,
    SortedForm,
}

/// A label's recipe. It has a value only if each of its fields has one.
pub(crate) type Template = Vec<TemplatePart>;

pub(crate) enum TemplatePart {
    Text(String),
    Value(Field),
    /// `{field?}`: must be present, and adds no text.
    Present(Field),
}

pub(crate) enum Field {
    Header(usize),
    /// A path of member names from the top of the JSON body.
    Body(Vec<String>),
    /// A path from one item of a batch.
    Item(Vec<String>),
    /// A form field's name, then a path into the JSON that it holds.
    Form(Vec<String>),
    /// The name of the body's first member that holds an object.
    FirstObject,
    /// SHA-256 of what is signed, less the timestamp; in a batch, of the item.
    Digest,
}

/// Gives a header's name its slot.
pub(super) type Slots<'a> = &'a mut dyn FnMut(&str) -> Result<usize, String>;

pub(super) fn signed(text: &str, slot: Slots<'_>) -> Result<Vec<SignedPart>, String> {
    let mut parts = Vec::new();
    for piece in pieces(text)? {
        parts.push(match piece {
            Piece::Text(text) => SignedPart::Text(text.to_owned()),
            Piece::Placeholder("body") => SignedPart::Body,
            Piece::Placeholder("sorted_form") => SignedPart::SortedForm,
            Piece::Placeholder("timestamp") => SignedPart::Timestamp,
            Piece::Placeholder("url") => SignedPart::Url,
            Piece::Placeholder(other) => match other.strip_prefix("header.") {
                Some(name) => SignedPart::Header(slot(name)?),
                None => {
                    return Err(format!(
                        "`signed` cannot hold {{{other}}}; use {{body}}, {{timestamp}}, \
                         {{header.NAME}}, {{url}} or {{sorted_form}}"
                    ));
                }
            },
        });
    }
    Ok(parts)
}

pub(super) fn label(text: &str, slot: Slots<'_>) -> Result<Template, String> {
    let mut parts = Vec::new();
    for piece in pieces(text)? {
        parts.push(match piece {
            Piece::Text(text) => TemplatePart::Text(text.to_owned()),
            Piece::Placeholder(name) => match name.strip_suffix('?') {
                Some(name) => TemplatePart::Present(field(name, slot)?),
                None => TemplatePart::Value(field(name, slot)?),
            },
        });
    }
    Ok(parts)
}

pub(super) fn path(text: &str) -> Vec<String> {
    text.split('.').map(str::to_owned).collect()
}

fn field(name: &str, slot: Slots<'_>) -> Result<Field, String> {
    Ok(match name.split_once('.') {
        Some(("header", header)) => Field::Header(slot(header)?),
        Some(("body", rest)) => Field::Body(path(rest)),
        Some(("item", rest)) => Field::Item(path(rest)),
        Some(("form", rest)) => Field::Form(path(rest)),
        None if name == "first_object" => Field::FirstObject,
        None if name == "digest" => Field::Digest,
        _ => {
            return Err(format!(
                "{{{name}}} is no field; use {{body.PATH}}, {{header.NAME}}, {{form.NAME}}, \
                 {{item.PATH}}, {{first_object}} or {{digest}}"
            ));
        }
    })
}

enum Piece<'a> {
    Text(&'a str),
    Placeholder(&'a str),
}

fn pieces(template: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    for (index, run) in template.split('{').enumerate() {
        let mut text = run;
        if index > 0 {
            let closed = run.split_once('}');
            let (name, rest) =
                closed.ok_or_else(|| format!("a {{ in `{template}` never closes"))?;
            pieces.push(Piece::Placeholder(name.trim_ascii()));
            text = rest;
        }
        if !text.is_empty() {
            pieces.push(Piece::Text(text));
        }
    }
    Ok(pieces)
}
