// A program that uses Sluice through the types that openapi-typescript makes of /openapi.json, with no cast.
// It prints what it read back, as JSON.
import createClient from "openapi-fetch";
import type { components, paths } from "./sluice.js";

declare const process: { env: Record<"SLUICE_URL" | "SLUICE_TOKEN" | "RECEIVER", string> };

const sluice = createClient<paths>({
  baseUrl: process.env.SLUICE_URL,
  headers: { Authorization: `Bearer ${process.env.SLUICE_TOKEN}` },
});

async function must<T>(call: Promise<{ data?: T; error?: components["schemas"]["Problem"] }>): Promise<T> {
  const { data, error } = await call;
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

// No field that has a default is needed, at any depth.
const email = { path: { name: "email" } };
const made = await must(sluice.PUT("/v1/targets/{name}", {
  params: email,
  body: { url: process.env.RECEIVER, headers: { "X-Team": "billing" }, retry: { min_backoff: "2s" }, per_key: { concurrency: 2 } },
}));
// An answer can be sent back.
await must(sluice.PUT("/v1/targets/{name}", { params: email, body: { ...made, timeout: 5 } }));
const target = await must(sluice.PATCH("/v1/targets/{name}", { params: email, body: { concurrency: "unlimited" } }));

const nightly = { path: { name: "nightly" } };
const firstSchedule = await must(sluice.PUT("/v1/schedules/{name}", {
  params: nightly,
  body: { cron: "@every 1d", job: { target: "email", body: { kind: "digest" } } },
}));
const schedule = await must(sluice.PUT("/v1/schedules/{name}", { params: nightly, body: firstSchedule }));

const reports = { path: { name: "reports" } };
const firstBudget = await must(sluice.PUT("/v1/budgets/{name}", { params: reports, body: { match: { role: "analyst" }, max_concurrent: 1 } }));
const budget = await must(sluice.PUT("/v1/budgets/{name}", { params: reports, body: firstBudget }));

interface Mail { to: string; tags: string[] }
const mail: Mail = { to: "ada@example.com", tags: ["new"] };

const ids: string[] = [];
for (const answer of [
  await must(sluice.POST("/v1/jobs", { body: { target: "email", body: { order: 42, lines: [{ sku: "a" }] } } })),
  await must(sluice.POST("/v1/jobs", { body: { target: "email", body: mail } })),
  await must(sluice.POST("/v1/jobs", { body: { target: "email", body: [1, "two", null] } })),
  await must(sluice.POST("/v1/jobs", { body: { target: "email", body: "Zoë" } })),
  await must(sluice.POST("/v1/jobs", {
    body: [{ target: "email", body: { n: 1 }, key: "tenant-7" }, { target: "email", body_text: "plain", priority: 5 }],
  })),
]) {
  ids.push(...("items" in answer ? answer.items : [answer]).map((receipt) => receipt.id));
}

const job = await must(sluice.GET("/v1/jobs/{id}", { params: { path: { id: ids[4] } } }));
const listed = await must(sluice.GET("/v1/jobs", { params: { query: { target: "email", key: "tenant-7", limit: 10 } } }));
const counted = await must(sluice.POST("/v1/jobs/cancel", { body: { state: "ready", target: "email", dry_run: true } }));
const replayed = await must(sluice.POST("/v1/jobs/retry", { body: { state: "dead" } }));
const refused = await sluice.POST("/v1/jobs", { body: { target: "nobody" } });

// The types must also refuse something, or they may have become `any`.
// @ts-expect-error A priority is a number.
const wrong: components["schemas"]["NewJob"] = { target: "email", priority: "high" };

console.log(JSON.stringify({
  ids,
  read: [
    target.concurrency, target.timeout, target.retry.min_backoff, target.status.state, schedule.job.body, budget.mode,
    job.state, job.key, listed.items.map((item) => item.id === job.id), counted.count, replayed.count, refused.error?.status,
  ],
}));
