// Reads one JSON list of requests per line, and answers each line with the list of their decisions.
const { createInterface } = require("node:readline");
const { runSimulation, runUnsafeSimulation } = require("@cloud-copilot/iam-simulate");

async function decide({ principal, statements, action, resource, context }) {
  const simulation = {
    identityPolicies: [{ name: "role", policy: { Version: "2012-10-17", Statement: statements } }],
    serviceControlPolicies: [],
    resourceControlPolicies: [],
    // The caller gives a bucket's tags only where ABAC is on.
    additionalSettings: { s3: { bucketAbacEnabled: true } },
    request: {
      principal,
      action,
      resource: { resource, accountId: principal.split(":")[4] },
      contextVariables: context,
    },
  };
  // A key admits nobody without a policy of its own. The default one leaves it to the account's IAM policies.
  if (action.startsWith("kms:")) {
    const root = { AWS: `arn:aws:iam::${principal.split(":")[4]}:root` };
    const statement = { Effect: "Allow", Principal: root, Action: "kms:*", Resource: "*" };
    simulation.resourcePolicy = { Version: "2012-10-17", Statement: [statement] };
  }
  // AWS's own documents and public parameters have no account, which the simulator's check of ARNs refuses.
  if (/^arn:aws:ssm:[^:]+::/.test(resource)) return runUnsafeSimulation(simulation, {});
  const response = await runSimulation(simulation, {});
  return response.resultType === "error" ? `Error: ${JSON.stringify(response.errors)}` : response.overallResult;
}

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    const decisions = [];
    for (const request of JSON.parse(line)) decisions.push(await decide(request));
    console.log(JSON.stringify(decisions));
  }
})();
