import { Counter, Gauge, type Registry } from "prom-client";

export function nodeMetrics(registry: Registry, count: { live(): number; warm(): number }) {
  const registers = [registry];
  new Gauge({
    name: "space_node_vms",
    help: "VMs on this node, by whether they belong to a sandbox or wait in the warm pool.",
    labelNames: ["state"],
    registers,
    collect() {
      this.set({ state: "claimed" }, count.live());
      this.set({ state: "warm" }, count.warm());
    },
  });
  return {
    claims: new Counter({
      name: "space_node_claims_total",
      help: "VMs given to sandboxes, by whether the warm pool had one ready.",
      labelNames: ["engine", "pool"],
      registers,
    }),
    transitions: new Counter({
      name: "space_node_sandbox_transitions_total",
      help: "Sandboxes that started or ended on this node, by reason.",
      labelNames: ["reason"],
      registers,
    }),
  };
}
