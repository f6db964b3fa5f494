import { test } from "vitest";
import { executionCases } from "./support/case.js";
import { drive, seeded } from "./support/drive.js";
import { manifestOf } from "./support/dynamic.js";
import { behaviourOf, expectConformance, tryOut } from "./support/expectations.js";
import { translate } from "./support/translate.js";

const ORDERS = 6;

test.each(executionCases())("%s", async (title, given) => {
  const dag = manifestOf(translate(given));
  for (let order = 0; order < ORDERS; order++) {
    const run = await drive(dag, behaviourOf(given), seeded(`${title} ${order}`), { crashes: order % 2 ? 0.3 : 0 });
    const instances = run.instances.map((instance) => {
      const { taskId, mapIndex, args } = instance;
      return { ...instance, tries: args ? tryOut(given, taskId, mapIndex, args).tries : 0 };
    });
    expectConformance(given, dag, { state: run.state, instances });
  }
});
