import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { CreateAliasCommand, CreateKeyCommand, DeleteAliasCommand, KMSClient } from "@aws-sdk/client-kms";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { installCondaTools } from "../../support/kube-tools.ts";
import { freePorts } from "../../support/kube.ts";
import { useDummyAws } from "../../support/s3.ts";
import { startService } from "../../support/service.ts";
import { describeKeyProvider } from "./conformance.ts";
import { scratchKeys, stateOf } from "./harness.ts";

const region = "eu-west-1";
let moto: Awaited<ReturnType<typeof startService>>;
let kmsEndpoint: string;

beforeAll(async () => {
  const [port] = await freePorts(1);
  kmsEndpoint = `http://127.0.0.1:${port}`;
  moto = await startService({
    program: join(await installCondaTools(["moto=5.1.22"]), "moto_server"),
    args: () => ["--host=127.0.0.1", `--port=${port}`],
    env: { AWS_EC2_METADATA_DISABLED: "true" },
    ready: () => fetch(`${kmsEndpoint}/moto-api/`),
  });
});
afterAll(() => moto?.stop());
beforeEach(useDummyAws);

async function newAlias() {
  const kms = new KMSClient({ region, endpoint: kmsEndpoint });
  onTestFinished(() => kms.destroy());
  const AliasName = `alias/${randomUUID()}`;
  const pointAtNewKey = async () => {
    const { KeyMetadata } = await kms.send(new CreateKeyCommand());
    await kms.send(new CreateAliasCommand({ AliasName, TargetKeyId: KeyMetadata?.KeyId }));
    return KeyMetadata?.Arn ?? "";
  };
  const previous = { awsKms: { keyId: await pointAtNewKey() } };
  return {
    ref: { awsKms: { keyId: AliasName, region }, previous },
    options: { kmsEndpoint },
    rotate: () => kms.send(new DeleteAliasCommand({ AliasName })).then(pointAtNewKey),
  };
}

// moto decrypts with a disabled key and has no outages, so aws-kms.test.ts covers those.
describeKeyProvider("AWS KMS, as moto has it", newAlias, { canFail: false });

test("a key that does not exist is revoked", async () => {
  const { keys } = await scratchKeys({ kmsEndpoint });
  const keyId = `arn:aws:kms:${region}:123456789012:key/${randomUUID()}`;
  expect(await stateOf(keys, { awsKms: { keyId } })).toBe("revoked");
});
