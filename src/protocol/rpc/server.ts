import { constants, type ServerHttp2Session, type ServerHttp2Stream } from "node:http2";
import { SpaceError, toError } from "../../resources/errors.ts";
import {
  adoptSession,
  cancelMethod,
  encodeMessage,
  endMessage,
  MessageReader,
  MessageType,
  writeMessage,
  type Message,
} from "./messages.ts";
import { isStreamed, type Chunk } from "./service.ts";

/** Runs one call. The server trusts its client, so `params` and `call` are as the method declares them. */
export type Dispatch = (method: string, params: never, call: never) => Promise<object>;

const longestRequestBytes = 16 * 1024 * 1024;
const callEnded = new SpaceError("cancelled", "The call ended before its request was complete.");

/** Answers the calls that arrive on a session. */
export function serveCalls(session: ServerHttp2Session, dispatch: Dispatch): void {
  const open = new Map<number | undefined, () => void>();

  const withCancel: Dispatch = (method, params: { stream: number }, call) => {
    if (method !== cancelMethod) return dispatch(method, params as never, call);
    open.get(params.stream)?.();
    return Promise.resolve({});
  };

  adoptSession(session);
  session.on("stream", (stream, headers) => {
    const { id } = stream;
    const reader = new MessageReader(stream, longestRequestBytes);
    const call = new AbortController();
    const end = () => {
      open.delete(id);
      reader.abandon(callEnded);
      call.abort(callEnded);
    };
    open.set(id, () => {
      end();
      stream.close(constants.NGHTTP2_CANCEL);
    });
    stream.on("close", end).respond();
    const method = headers[":path"]?.slice(1) ?? "";
    void answer(stream, reader, ({ type, body: params }) => {
      const { signal } = call;
      return withCancel(
        method,
        params as never,
        (type === MessageType.upload ? { signal, body: bodyOf(reader) } : { signal }) as never,
      );
    });
  });
}

async function answer(stream: ServerHttp2Stream, reader: MessageReader, run: (request: Message) => Promise<object>) {
  let last: Buffer;
  try {
    const request = await reader.next();
    if (!request) throw callEnded;
    const reply = await run(request);
    if (isStreamed(reply)) {
      await writeMessage(stream, encodeMessage(MessageType.value, reply.head));
      for await (const item of reply.items)
        if (!(await writeMessage(stream, encodeMessage(MessageType.item, item)))) break;
      last = endMessage;
    } else {
      last = encodeMessage(MessageType.value, reply);
    }
  } catch (error) {
    const code = error instanceof SpaceError ? error.code : "internal";
    last = encodeMessage(MessageType.error, { code, message: toError(error).message });
  }
  if (!stream.destroyed && !stream.writableEnded) stream.end(last);
  reader.abandon(callEnded);
}

async function* bodyOf(reader: MessageReader): AsyncGenerator<Buffer> {
  for (;;) {
    const message = await reader.next();
    if (!message) throw callEnded;
    if (message.type === MessageType.end) return;
    yield (message.body as Chunk).data;
  }
}
