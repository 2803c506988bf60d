// Which states a `cloud {}` block can name.

/**
 * Gives nothing for a name that is not of the form ORGANIZATION/WORKSPACE.
 * @param {string} name
 */
export function workspaceOf(name) {
  const [, organization, workspace] = /^([^/]+)\/([^/]+)$/.exec(name) ?? [];
  return workspace ? { organization, workspace } : undefined;
}
