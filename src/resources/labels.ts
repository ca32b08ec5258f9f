import { z } from "zod";

const word = "[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?";
const dnsLabel = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const wordRule = "up to 63 letters, digits and inner - _ .";

const LabelKey = z
  .string()
  .regex(
    new RegExp(`^((?=[^/]{1,253}/)${dnsLabel}(\\.${dnsLabel})*/)?${word}$`),
    `For a label's key, use ${wordRule} after an optional DNS name and /`,
  );

const LabelValue = z.string().regex(new RegExp(`^(${word})?$`), `For a label's value, use ${wordRule}`);

/** Kubernetes' rules, so that what one store takes, the other takes too. */
export const Labels = z.record(LabelKey, LabelValue);
export type Labels = z.infer<typeof Labels>;
