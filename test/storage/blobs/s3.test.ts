import type { RequestListener } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { openBlobsAt, s3Environment } from "../../support/s3.ts";
import { serveDouble } from "../../support/service.ts";

// What SeaweedFS cannot be made to do, from doubles of an S3 server.

const x = Buffer.from("x");

async function openOn(double: RequestListener) {
  const blobs = await openBlobsAt(s3Environment(await serveDouble(double)));
  onTestFinished(() => blobs.close());
  return blobs;
}

/** Passes the probe, and gives these answers to the other calls in turn. */
function answering(...answers: [status: number, code?: string][]): RequestListener {
  return (request, response) => {
    const [status, code] = request.url?.includes("probe") ? [412, "PreconditionFailed"] : (answers.shift() ?? [500]);
    request.resume().on("end", () => response.writeHead(status).end(code && `<Error><Code>${code}</Code></Error>`));
  };
}

test("a server that ignores conditional writes is given nothing to store", async () => {
  const paths = new Set<string | undefined>();
  const blobs = await openOn((request, response) => {
    paths.add(request.url?.split("?")[0]);
    request.resume().on("end", () => response.end());
  });
  await expect(blobs.create("a", x)).rejects.toThrow("ignores If-None-Match");
  await expect(blobs.put("a", x)).rejects.toThrow("ignores If-None-Match");
  expect([...paths]).toEqual(["/space/_conditional-write-probe"]);
});

test("a create that meets a rival in flight tries again", async () => {
  const blobs = await openOn(answering([409, "ConditionalRequestConflict"], [200]));
  expect(await blobs.create("a", x)).toBe(true);
});

test.each([
  [507, "XMinioStorageFull"],
  [403, "QuotaExceeded"],
])("%i %s is storage_full", async (status, code) => {
  const blobs = await openOn(answering([status, code]));
  await expect(blobs.put("a", x)).rejects.toMatchObject({ code: "storage_full" });
});

test("a proxy's 404 is not taken for a missing blob", async () => {
  const blobs = await openOn(answering([404]));
  await expect(blobs.get("a")).rejects.toMatchObject({ code: "unavailable" });
});

test("a body that is cut short is a failure", async () => {
  const blobs = await openOn((_request, response) => {
    response.writeHead(200, { "content-length": 10 }).write("half", () => response.destroy());
  });
  await expect(blobs.get("a")).rejects.toMatchObject({ code: "unavailable" });
});

test("closing ends the calls that a silent server holds", async () => {
  let asked = 0;
  const blobs = await openOn(() => asked++);
  const reading = blobs.get("a");
  await expect.poll(() => asked).toBe(2);
  blobs.close();
  await expect(reading).rejects.toMatchObject({ code: "unavailable" });
});
