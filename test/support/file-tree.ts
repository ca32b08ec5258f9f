import { execFileSync } from "node:child_process";

/** Fills a folder with all that a careless copy gets wrong. */
export function plantAwkwardTree(folder: string): void {
  const script = String.raw`
    long=$(printf '%0120d' 0)
    mkdir -p empty "deep/$long/$long" private
    printf '#!/bin/sh\necho ran\n' > script.sh
    head -c 70000 /dev/urandom > "deep/$long/$long/data"
    touch 'ñ and space' "$(printf 'new\nline')" "$(printf 'latin\351')" ./-dash
    ln -s deep folder-link; ln -s nowhere dangling; ln -s "deep/$long/$long/data" long-link
    chmod 755 script.sh; chmod 700 private; chmod 444 ./-dash; chmod 666 'ñ and space'
    touch -d 2020-02-02 script.sh`;
  execFileSync("sh", ["-ec", script], { cwd: folder });
}

/** The names, types, modes, link targets, contents and file times beneath a folder, as other tools than ours see them. */
export function describeTree(folder: string): string {
  const script = String.raw`
    find . -mindepth 1 -printf '%p %y %m %l\n' -type f -printf '%p %Ts\n' -exec sha256sum {} \; | LC_ALL=C sort`;
  return execFileSync("sh", ["-ec", script], { cwd: folder, encoding: "latin1" });
}
