// Builds only the guest images that are made of Debian's packages. They take minutes and hold none of our code, so the
// Dockerfile gives them a layer that outlives changes to the rest.
import { Artifacts } from "../../src/node/images/artifacts.ts";
import { baseImageRecipe } from "../../src/node/images/base-image.ts";
import { kernelRecipe } from "../../src/node/images/kernel.ts";

const [cache, mirror] = process.argv.slice(2);
if (cache === undefined) throw new Error("Usage: debian-images CACHE [MIRROR]");

const artifacts = new Artifacts(cache, {
  say: console.error,
  step(title, work) {
    console.error(title);
    return work(() => undefined);
  },
});
await Promise.all([kernelRecipe(mirror), baseImageRecipe(mirror)].map((recipe) => artifacts.obtain(recipe)));
