"""The examples of the manual and of the package's README."""

import re

from deliveries import ROOT, SECRET, daval


def examples(path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / path).read_text(encoding="utf-8"), re.S)
    return "\n".join(blocks)


def test_manual(output_of, tmp_path, monkeypatch):
    monkeypatch.setenv("DAVAL_SECRET", SECRET)
    settings = "import django.conf; django.conf.settings.configure()\n"
    (tmp_path / "test_manual.py").write_text(settings + examples("docs/python.md"))
    said = output_of("import pytest; raise SystemExit(pytest.main(['-qs']))")
    assert "evt_1 quotation.approved {}" in said
    assert "welcome!" in said
    assert "2 passed" in said


def test_readme(capsys):
    body, headers = daval()
    exec(
        examples("bindings-python/README.md"), {"secret": SECRET, "body": body, "headers": headers}
    )
    assert capsys.readouterr().out.startswith("evt_1 quotation.approved {'id'")
