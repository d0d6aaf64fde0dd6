// Signs in, and keeps the page in step with the sender.
/** @import { Snapshot } from "./shapes.js" */
import { Problem, token } from "./api.js";
import { drawDeliveries } from "./deliveries.js";
import { drawDelivery } from "./delivery.js";
import { byId, messageOf } from "./dom.js";
import { openEndpointForm } from "./endpoint-form.js";
import { drawEndpoints } from "./endpoints.js";
import { openEventForm } from "./event-form.js";
import { attempt } from "./notices.js";
import { changes, readSnapshot } from "./state.js";
import { drawTiming, openClockForm, openFaultsForm } from "./timing.js";

const REFRESH_MS = 1000;

const gate = byId("gate", HTMLElement);
const app = byId("app", HTMLElement);
const tokenInput = byId("token", HTMLInputElement);
const trouble = byId("trouble", HTMLElement);

let timer = 0;
/** Lets a slow refresh see that a later one has replaced it. */
let turns = 0;

async function refresh() {
  clearTimeout(timer);
  if (token.get() === null) return showGate("");
  const turn = ++turns;
  try {
    const snapshot = await readSnapshot();
    if (turn !== turns) return;
    showApp(snapshot);
  } catch (error) {
    if (turn !== turns) return;
    if (error instanceof Problem && error.code === "unauthorized") {
      token.forget();
      return showGate("That token is not this sender's. A generated one changes at each start.");
    }
    if (app.hidden) return showGate(messageOf(error));
    const message = `${messageOf(error)} Trying again…`;
    if (trouble.textContent !== message) trouble.textContent = message;
  }
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

/** @param {string} error */
function showGate(error) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  app.hidden = true;
  gate.hidden = false;
  byId("sign-in-error", HTMLElement).textContent = error;
  tokenInput.ariaInvalid = String(Boolean(error));
  tokenInput.focus();
  tokenInput.select();
}

/** @param {Snapshot} snapshot */
function showApp(snapshot) {
  gate.hidden = true;
  app.hidden = false;
  tokenInput.value = "";
  trouble.textContent = "";
  byId("profile", HTMLElement).textContent = snapshot.catalogue.profile;
  drawEndpoints(snapshot);
  drawDeliveries(snapshot);
  drawDelivery(snapshot);
  drawTiming(snapshot);
  const forms = {
    "add-endpoint": openEndpointForm,
    advance: openClockForm,
    faults: openFaultsForm,
    fire: openEventForm,
  };
  for (const [id, open] of Object.entries(forms)) {
    const button = byId(id, HTMLButtonElement);
    button.onclick = () => attempt(button, () => open(snapshot));
  }
}

byId("sign-in", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(tokenInput.value);
  refresh();
});
byId("sign-out", HTMLButtonElement).addEventListener("click", () => {
  token.forget();
  location.reload();
});
changes.addEventListener("change", refresh);
document.addEventListener("visibilitychange", () => app.hidden || refresh());
refresh();
