import { z } from "zod";
import type { Coordination } from "../../storage/coordination/coordination.ts";
import { failOpen } from "../../storage/coordination/fail-open.ts";
import { openRedisCoordination } from "../../storage/coordination/redis.ts";
import type { RoleContext } from "./context.ts";

const variables = {
  SPACE_REDIS_URL: z.url({ protocol: /^rediss?$/ }),
  SPACE_REDIS_PASSWORD: z.string().optional(),
};

/** The installation's Redis. The role starts, and goes on, while that is out of reach. */
export async function openCoordination(context: RoleContext, password?: string): Promise<Coordination> {
  const { installation, read, logger, metrics, teardown } = context;
  const set = read(variables);
  const redis = await openRedisCoordination({
    url: set.SPACE_REDIS_URL,
    password: password ?? set.SPACE_REDIS_PASSWORD,
    prefix: `${installation.namespace}/${installation.release}:`,
  });
  const coordination = failOpen(redis, logger, metrics);
  teardown.add(() => coordination.close());
  return coordination;
}
