import { z } from "zod";
import { matches, withChecks } from "./checks.ts";

/** The providers that need no URLs. Both take the client's secret in the request's body. */
export const oauthPresets = {
  google: {
    authorizationUrl: "https://accounts.google.com/o/oauth2/v2/auth",
    tokenUrl: "https://oauth2.googleapis.com/token",
    // Google gives a refresh token only for offline access, and only when it has just asked for consent.
    parameters: { access_type: "offline", prompt: "consent", scope: "openid" },
  },
  github: {
    authorizationUrl: "https://github.com/login/oauth/authorize",
    tokenUrl: "https://github.com/login/oauth/access_token",
    // Otherwise whoever has once approved the app is connected by merely opening a link.
    parameters: { prompt: "select_account" },
  },
} as const;

const port = "([0-9]{1,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])";
const origin = `https://[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?(:${port})?`;

/** `pathCharacter` is a class of the characters that may follow the origin. */
function httpsUrl(pathCharacter: string, example: string) {
  const form = new RegExp(`^${origin}(/${pathCharacter}*)?$`);
  return withChecks(z.string().max(2048), [matches(form, `Give an https URL such as ${example}`)]);
}

const Endpoint = httpsUrl("[!$-~]", "https://login.example.com/oauth/token");
const Issuer = httpsUrl("[!$->@-~]", "https://login.example.com, with no query");

/** What SPACE sets itself, and what would take the place of that. */
const reserved = [
  ..."client_id client_secret redirect_uri response_type response_mode scope state".split(" "),
  ..."code_challenge code_challenge_method request request_uri".split(" "),
];

const ParameterName = z
  .string()
  .max(64)
  .regex(/^[A-Za-z0-9_.-]+$/, "Use letters, digits, _ . and -");

const Scope = z
  .string()
  .max(256)
  .regex(/^[!-~]+$/, "Give each scope as an item of its own, with no spaces");

const Fields = z.strictObject({
  provider: z.enum(["google", "github"]).optional().describe("A preset, in place of `issuer` or the two URLs."),
  issuer: Issuer.optional().describe("An OpenID Connect issuer, whose endpoints are discovered."),
  authorizationUrl: Endpoint.optional(),
  tokenUrl: Endpoint.optional(),
  clientId: z.string().min(1).max(1024),
  clientAuthentication: z
    .enum(["Basic", "Post"])
    .optional()
    .describe("How the client's secret is sent. By default, as the preset or the issuer says, or else Basic."),
  scopes: z.array(Scope).max(64).optional(),
  parameters: z
    .record(ParameterName, z.string().max(1024))
    .optional()
    .describe("Added to the authorization request, such as `audience` or `login_hint`."),
});

export const OAuthClient = withChecks(Fields, [
  {
    holds: ({ provider, issuer, authorizationUrl, tokenUrl }) =>
      (authorizationUrl === undefined) === (tokenUrl === undefined) &&
      [provider, issuer, tokenUrl].filter((source) => source !== undefined).length === 1,
    rule: "has(self.authorizationUrl) == has(self.tokenUrl) && [has(self.provider), has(self.issuer), has(self.tokenUrl)].exists_one(isSet, isSet)",
    message: "Set exactly one of provider, issuer, or both authorizationUrl and tokenUrl",
  },
  {
    holds: ({ parameters = {} }) => !reserved.some((name) => name in parameters),
    rule: `!has(self.parameters) || !${JSON.stringify(reserved)}.exists(name, name in self.parameters)`,
    message: `parameters cannot set ${reserved.join(", ")}`,
  },
]);
export type OAuthClient = z.infer<typeof OAuthClient>;

/** The host that is sent the client's secret, or that says where it is sent. Empty if the client has no valid URL. */
export function clientSecretHostOf({ provider, issuer, tokenUrl }: OAuthClient): string {
  const url = (provider ? oauthPresets[provider].tokenUrl : (issuer ?? tokenUrl)) ?? "";
  return URL.canParse(url) ? new URL(url).hostname : "";
}
