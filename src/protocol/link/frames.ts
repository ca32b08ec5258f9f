import { ByteQueue } from "../byte-queue.ts";

// A frame is: start byte, type, channel, payload length (u16), acknowledged bytes (u48), payload, end byte.
//
// A serial port has no connections, so a guest may be halfway through a frame when the host starts afresh. The host
// therefore leads with more zeros than a frame can hold. They complete any such frame, which then lacks its end byte
// and is dropped, and the rest are skipped while looking for a start byte.

const startByte = 0xa5;
const endByte = 0x5a;
const headerBytes = 11;

export const longestPayload = 0xffff;
export const padding = Buffer.alloc(headerBytes + longestPayload);

export const FrameType = { hello: 1, welcome: 2, data: 3 } as const;

export interface Frame {
  type: number;
  channel: number;
  /** How much of this channel's other direction the sender has consumed. A data frame may be sent for this alone. */
  acknowledged: number;
  payload: Buffer[];
}

const ending = Buffer.alloc(1, endByte);
const lengthOf = (parts: Buffer[]) => parts.reduce((sum, part) => sum + part.length, 0);

export function encodeFrame(frame: Frame): Buffer {
  const length = lengthOf(frame.payload);
  const bytes = withHeader(Buffer.allocUnsafe(headerBytes + length + 1), frame, length);
  let at = headerBytes;
  for (const part of frame.payload) {
    bytes.set(part, at);
    at += part.length;
  }
  bytes[at] = endByte;
  return bytes;
}

/** The same bytes, with the payload not copied. */
export function frameParts(frame: Frame): Buffer[] {
  return [withHeader(Buffer.alloc(headerBytes), frame, lengthOf(frame.payload)), ...frame.payload, ending];
}

function withHeader(bytes: Buffer, { type, channel, acknowledged }: Frame, payloadLength: number): Buffer {
  bytes[0] = startByte;
  bytes[1] = type;
  bytes[2] = channel;
  bytes.writeUInt16BE(payloadLength, 3);
  bytes.writeUIntBE(acknowledged, 5, 6);
  return bytes;
}

export function payloadOf(frame: Buffer): Buffer {
  return frame.subarray(headerBytes, -1);
}

export function encodeGreeting(type: number, greeting: object): Buffer {
  return encodeFrame({ type, channel: 0, acknowledged: 0, payload: [Buffer.from(JSON.stringify(greeting))] });
}

export function decodeGreeting({ payload }: Frame): unknown {
  return JSON.parse(Buffer.concat(payload).toString());
}

export class FrameReader {
  private readonly bytes = new ByteQueue();

  /** The frames that `chunk` completes. */
  read(chunk: Buffer): Frame[] {
    const frames: Frame[] = [];
    this.bytes.gather(chunk);
    for (;;) {
      this.bytes.skipTo(startByte);
      if (this.bytes.length <= headerBytes) break;
      const header = this.bytes.peek(headerBytes);
      const length = header.readUInt16BE(3);
      if (this.bytes.length <= headerBytes + length) break;
      const payload = this.bytes.peekParts(length, headerBytes);
      const isWhole = this.bytes.at(headerBytes + length) === endByte;
      this.bytes.drop(headerBytes + length + 1);
      if (!isWhole) continue;
      frames.push({
        type: header.readUInt8(1),
        channel: header.readUInt8(2),
        acknowledged: header.readUIntBE(5, 6),
        payload,
      });
    }
    return frames;
  }
}
