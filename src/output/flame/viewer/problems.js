// Why stacks are broken, and the cure: what `unspool check` says.
import { element } from "./dom.js";
import { baseName, formatCount, printable } from "./format.js";
import { Kind } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./profile.js").Problem} Problem */

/**
 * Those behind one root of broken stacks, the largest first. Other functions have none.
 * @param {Profile} profile @param {number} func
 */
export function problemsOf({ functions, text }, func) {
  const { kind, name } = functions[func] ?? {};
  return kind === Kind.BROKEN ? text.problems.filter(({ root }) => root === name) : [];
}

/** @param {Profile} profile @param {Problem} problem */
export function describeProblem({ text, isComparison }, problem) {
  const { recording, reason, binary, samples, advice } = problem;
  const facts = [
    reason,
    `${formatCount(samples)} sample${samples === 1 ? "" : "s"}`,
    binary && `in ${baseName(printable(binary))}`,
    isComparison && text.recordings[recording].name,
  ];
  const heading = element("b", "", facts.filter(Boolean).join(" · "));
  heading.title = printable(binary ?? "");
  return element("p", "problem", heading, printable(advice));
}

/** @param {Profile} profile */
export function describeChecks({ text, isComparison }) {
  return text.checks.flatMap((check, side) => [
    ...(isComparison ? [element("h3", "", text.recordings[side].name)] : []),
    element("pre", "", check.split("\n").map(printable).join("\n")),
  ]);
}
