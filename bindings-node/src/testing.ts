export {
  eventTypes,
  type SampleOptions,
  type SampleRequest,
  sampleRequest,
} from "./testing/samples.js";
