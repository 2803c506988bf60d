// Where a version, a refusal or a lock came from: its stack, commit and job.
import { h } from "../core/dom.js";

/** @import {Child} from "../core/dom.js" */
/** @import {Context} from "../core/types.js" */

/**
 * @param {string | undefined} href From the server, which gives only https addresses.
 * @param {Child[]} content
 */
const linkOut = (href, ...content) =>
  href ? h("a", { href, title: href, target: "_blank", rel: "noreferrer" }, ...content) : content;

/** @param {unknown} isVerified */
const mark = (isVerified) =>
  Boolean(isVerified) && [
    " ",
    h("span", { class: "badge good", title: "Signed by the CI platform" }, "Verified"),
  ];

/** @param {Context} context */
function commitFact({ commit: claimed, verified, links }) {
  const commit = verified?.commit ?? claimed;
  const short = commit?.replace(/^([0-9a-f]{7})[0-9a-f]+$/i, "$1");
  return (
    commit && [linkOut(links?.commit, "Commit ", h("code", "", short)), mark(verified?.commit)]
  );
}

/**
 * A link that is only claimed shows the host that it leads to.
 * @param {Context} context
 */
function jobFact({ job, verified, links }) {
  if (verified?.pipeline) {
    return [linkOut(links?.job, `Job ${verified.job ?? verified.pipeline}`), mark(true)];
  }
  return links?.job
    ? linkOut(links.job, `Job on ${links.job.split(/[/?#]/)[2]}`)
    : job && `Job ${job}`;
}

/**
 * Items for `facts`.
 * @param {Context | undefined} context
 * @returns {Child[]}
 */
export function contextFacts(context = {}) {
  const { stack, branch, verified } = context;
  return [
    stack && ["Stack ", h("code", "", stack)],
    branch && `Branch ${branch}`,
    commitFact(context),
    jobFact(context),
    verified?.repository && [
      verified.repository,
      verified.user && `, started by ${verified.user}`,
      mark(true),
    ],
  ];
}
