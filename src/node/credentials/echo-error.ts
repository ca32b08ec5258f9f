/** A response that cannot be made safe. Its message is for the guest. */
export class EchoError extends Error {}
