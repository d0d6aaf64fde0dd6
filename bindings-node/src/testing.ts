export {
  eventTypes,
  type SampleOptions,
  type SampleRequest,
  sampleRequest,
} from "./testing/samples.js";
export { type Sender, type SenderOptions, startSender } from "./testing/sender.js";
