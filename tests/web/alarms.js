import assert from "node:assert/strict";
import { operationsOf } from "../../backend/web/page/core/operations.js";

const lock = { id: "one" };
const replaced = { added: 4, changed: 0, removed: 4, moved: 0 };

/** Each case: a history, oldest first, and the alarm on its last operation. */
const CASES = [
  [[{ resources: 10 }, { resources: 6 }], undefined],
  [[{ resources: 10 }, { resources: 5 }], "5 of 10 resources removed"],
  [[{ resources: 500 }, { resources: 491 }], undefined],
  [[{ resources: 500 }, { resources: 490 }], "10 of 500 resources removed"],
  [[{ resources: 4 }, { resources: 4, changes: replaced }], "All 4 resources removed"],
  [
    [{ resources: 3 }, ...[2, 1, 0].map((resources) => ({ resources, lock }))],
    "All 3 resources removed",
  ],
  [[{ resources: 9 }, { resources: 0, kind: "rollback" }], undefined],
  [[{ resources: 9 }, { encrypted: true }], undefined],
  [[{ resources: 9 }, { kind: "delete" }], "State deleted"],
  [[{ lineage: "a" }, { lineage: "b", kind: "adopt" }], "Overwritten by another lineage"],
];

for (const [history, alarm] of CASES) {
  const versions = history.map((entry, index) => ({ kind: "write", version: index + 1, ...entry }));
  assert.equal(operationsOf(versions.reverse())[0].alarm, alarm, JSON.stringify(history));
}
