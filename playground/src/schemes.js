/** @import { SchemeName } from "hookseal/wasm" */

/**
 * The type makes a new built-in scheme an error here until it has its label.
 * @type {Record<SchemeName, string>}
 */
export const SCHEMES = {
  daval: "Daval",
  probara: "Probara",
  standard: "Standard Webhooks",
  discord: "Discord",
  github: "GitHub",
  line: "LINE",
  meta: "Meta, WhatsApp",
  teams: "Microsoft Teams",
  paddle: "Paddle",
  shopify: "Shopify",
  slack: "Slack",
  stripe: "Stripe",
  telegram: "Telegram",
  twilio: "Twilio",
  zoom: "Zoom",
};
