// The same cases meet zod and a real API server.

const vault = { address: "https://vault.example:8200", key: "acme" };

export const goodKeyRefs: object[] = [
  { installation: {} },
  { file: { path: "/etc/key" } },
  { secret: { name: "acme-key" } },
  { awsKms: { keyId: "alias/acme", region: "eu-west-1" } },
  { vault: { ...vault, tokenFile: "/run/token", mount: "teams/transit" } },
  { vault: { ...vault, tokenSecret: { name: "token" } } },
  { installation: {}, previous: { vault: { ...vault, tokenFile: "/run/token" } } },
];

export const badKeyRefs: object[] = [
  {},
  { previous: { file: { path: "/etc/key" } } },
  { file: { path: "/etc/key" }, previous: {} },
  { installation: {}, file: { path: "/etc/key" } },
  { file: { path: "relative" } },
  { secret: { name: "a/b" } },
  { vault },
  { vault: { ...vault, tokenFile: "/run/token", tokenSecret: { name: "token" } } },
  { vault: { ...vault, tokenFile: "/run/token", mount: "../sys" } },
  { vault: { ...vault, tokenFile: "/run/token", address: "vault.example" } },
];
