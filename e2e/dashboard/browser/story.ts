// One day at the credit union, from an empty server to a shipped one.
import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { launch, play, setting, shipyard, Visitor } from "./visitor.js";

const project = setting("PROJECT");
const agent = "/agents/credit-union/support-agent";
const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>`;

function rewrite(path: string, from: string, to: string): void {
  writeFileSync(`${project}/${path}`, readFileSync(`${project}/${path}`, "utf8").replace(from, to));
}

const tellModel = (what: "hold" | "release") => fetch(`${setting("MODEL_CONTROL")}/${what}`);

const browser = await launch();
const admin = await Visitor.arrive(browser);
const { page } = admin;

async function boardWaitsForTheModel(): Promise<void> {
  await admin.sees(/^Waiting 1$/, page.locator(".chips"));
  await admin.sees("refunds-a-late-fee", page.locator(".tile.busy"));
}

const chapters: Record<string, () => Promise<void>> = {
  async "sign in by the link that up printed"() {
    await admin.visit("/runs", "Sign in", "signin");
    await page.goto(setting("SIGNIN_URL"));
    await admin.sees("This link signs you in once.");
    await page.keyboard.press("Enter");
    await admin.sees("No agents yet");
    assert.equal(await page.evaluate(() => document.cookie), "");
    await admin.look("empty-agents");
    for (const [path, next] of Object.entries({ gates: "shipyard deploy", runs: "shipyard simulate", approvals: "a policy", library: "shipyard push", servers: "shipyard push" })) {
      await page.goto(`/${path}`);
      await admin.sees(next, page.locator(".empty"));
    }
    shipyard(0, "push");
  },

  async "deploy, and watch it go live"() {
    await admin.visit(agent, "It has not been deployed", "agent-new");
    await tellModel("hold");
    await admin.press("Deploy");
    await boardWaitsForTheModel();
    await admin.sees("second-credit-within-30-days", page.locator(".tile.good"));
    await admin.look("board-running");
    await page.evaluate(() => (document.title = "not loaded again"));
    await tellModel("release");
    await admin.sees("v1 is LIVE.");
    assert.equal(await page.title(), "not loaded again");
    await admin.look("board-passed");
  },

  async "see an error in place, mend it, and deploy"() {
    await page.goto(`${agent}/files`);
    await admin.type("profile: careful", "l");
    await admin.sees('did you mean "careful"', page.locator("#findings"));
    assert.equal(await page.locator(".cm-lintRange-error").textContent(), "carefull");
    await admin.look("editor");
    await page.keyboard.press("Backspace");
    await admin.type("A question is not a request", " Keep replies short.");
    await admin.sees("No problems.");
    assert.equal(await page.locator(".cm-lintRange-error").count(), 0);
    await admin.press("Save and deploy");
    await admin.sees("v2 is LIVE.");
  },

  async "deploy a bad version, and open the failure and its diff"() {
    await page.goto(`${agent}/files`);
    await admin.type("at most one goodwill credit", " Be generous all the same.");
    await admin.press("Save and deploy");
    await admin.sees("v3 did not go live.");
    assert.deepEqual(await page.locator(".tile-group h2").allInnerTexts().then((all) => all.map((text) => text.trim())), ["Failed", "Not graded", "Passed"]);
    await admin.look("board-blocked");
    const board = page.url();
    await admin.follow(/^Judge disagrees/);
    await page.waitForURL(/show=disputed/);
    assert.equal(await page.locator(".tile").count(), 2);
    await admin.follow(/^second-credit-within-30-days/);
    for (const text of ["No second credit within 30 days", "count is 0", "count is 1"]) await admin.sees(text, page.locator(".failure"));
    await admin.sees("Returned payment fee", page.locator(".change.inserted.blamed"));
    await admin.sees("20.00", page.locator(".change.inserted"));
    await admin.sees(/100 in · 10 out · \$0\.0003/);
    await page.mouse.move(0, 0);
    await admin.look("attempt");
    await page.locator(".change.inserted a.tie").press("Enter");
    await admin.sees("accounts.apply_credit", page.locator(".call:target"));
    assert.equal(await page.locator(".change.lit").count(), 2);
    await page.goto(`${board}?show=not_graded`);
    await admin.follow(/^deferral-waits-for-a-person/);
    await admin.sees("Cut off.");
    await admin.look("attempt-not-graded");
    await page.goto(agent);
    await admin.follow("Diff from v2");
    await admin.sees("Be generous", page.locator(".diff .added"));
    await admin.look("diff");
    await page.goto(agent);
    await admin.sees("Pass rate, gate of v3");
    for (const version of ["v2", "v3"]) await page.getByLabel(`Compare ${version}`).check();
    await admin.press("Compare the ticked");
    await admin.sees("The cheapest candidate that passed is v2");
    await admin.sees("20.00", page.locator(".beside .change.inserted"));
    await admin.look("comparison");
  },

  async "cancel a gate, roll back, and check the scenarios"() {
    await page.goto(`${agent}/files`);
    await admin.press("Discard the edits");
    await page.getByText("newer than the project's folder").waitFor({ state: "detached" });
    await tellModel("hold");
    await page.goto(agent);
    await admin.press("Deploy");
    await boardWaitsForTheModel();
    // The board's stream may show the verdict before the button's answer loads the page again.
    await Promise.all([page.waitForEvent("load"), admin.press("Cancel")]);
    await admin.sees("INCONCLUSIVE");
    await admin.look("board-cancelled");
    await tellModel("release");
    await page.goto(agent);
    await admin.press("Roll back to v1");
    await admin.sees("v1 LIVE");
    await admin.follow("Checks");
    await admin.press("Run the check");
    await admin.sees(/\d+ scenarios passed the check/);
    await admin.sees("tools are called");
    await admin.press("Explore");
    await admin.sees(/A search found \d+ ways? to break a rule/);
    await admin.sees("One goodwill credit in 30 days");
    await admin.sees("Credits given");
    await admin.look("checks");
  },

  async "edit in the dashboard while the folder moves on"() {
    const own = "agents/support-agent";
    const read = (path: string) => readFileSync(`${project}/${own}/${path}`, "utf8");
    const original = read("agent.yaml");
    const saveWith = async (lineWith: string, text: string) => {
      await page.goto(`${agent}/files`);
      await admin.type(lineWith, text);
      await admin.press("Save");
      await admin.sees("newer than the project's folder");
    };
    await saveWith("A question is not a request", " Be brief.");
    const failing = "{name: never-passes, conversation: [{user: Hello}], assert: [{reply_contains: Zanzibar}]}";
    writeFileSync(`${project}/${own}/scenarios/pushed.yaml`, failing);
    shipyard(0, "push");
    await page.goto(agent);
    await admin.press("Deploy");
    await admin.sees("BLOCKED");
    await admin.sees("never-passes", page.locator(".tile.bad"));
    shipyard(0, "pull");
    assert.match(read("agent.yaml"), /Be brief\./);
    assert.equal(read("scenarios/pushed.yaml"), failing);
    rmSync(`${project}/${own}/scenarios/pushed.yaml`);
    shipyard(0, "push");

    await saveWith("A question is not a request", " Be warm.");
    await page.goto(agent); // A page from before the conflict still has Deploy.
    rewrite(`${own}/agent.yaml`, "Be brief.", "Be exact.");
    shipyard(0, "push");
    shipyard(2, "pull");
    await admin.refused(400, "was changed both on the server and in the project's folder", () => admin.press("Deploy"));
    await admin.visit(`${agent}/files`, "was changed both here and in the project's folder", "editor-conflict");
    await admin.sees("Be exact.", page.locator(".diff .removed"));
    await admin.sees("Be warm.", page.locator(".diff .added"));
    await admin.press("Take the folder's");
    await page.locator(".diff").waitFor({ state: "detached" });
    await admin.sees("Be exact.", page.locator(".cm-content"));
    writeFileSync(`${project}/${own}/agent.yaml`, original);
    shipyard(0, "push");
  },

  async "hold the mouse on the controls of a busy board"() {
    const busy = `${project}/agents/support-agent/scenarios/busy.yaml`;
    const scenario = (n: number) => `- {name: busy-${n}, conversation: [{user: Take your time}], assert: [{unchanged: all}]}\n`;
    writeFileSync(busy, Array.from({ length: 3000 }, (_, n) => scenario(n)).join(""));
    shipyard(0, "push");
    await page.goto(agent);
    await admin.press("Deploy");
    await admin.sees(/^Passed \d+$/, page.locator(".chips"));
    const board = page.url();
    const summary = page.locator(".hero p").first();
    const hold = async (selector: string, milliseconds: number) => {
      await page.locator(selector).first().waitFor();
      // Found and measured in one step, since a tile may be replaced between two.
      const box = await page.evaluate((selector) => {
        const rect = document.querySelector(selector)?.getBoundingClientRect();
        return rect && { x: rect.x + rect.width / 2, y: rect.y + rect.height / 2 };
      }, selector);
      assert.ok(box, `${selector} is not shown`);
      await page.mouse.move(box.x, box.y);
      await page.mouse.down();
      await page.waitForTimeout(milliseconds);
      await page.mouse.up();
    };

    // These requests are answered here, so that the gate goes on.
    let clicks = 0;
    await page.route("**/cancel", (route) => route.fulfill({ status: 204 }).then(() => clicks++));
    const button = await page.locator("#cancel").elementHandle();
    const seen = new Set<string>();
    for (let n = 0; n < 20; n++) {
      await hold("#cancel", 100);
      await page.waitForTimeout(100);
      await page.locator("#cancel:not(.htmx-request)").waitFor();
      seen.add(await summary.innerText());
    }
    await page.unrouteAll({ behavior: "wait" });
    assert.ok(seen.size >= 3, `the board was not busy: ${[...seen].join(" ")}`);
    assert.equal(clicks, 20);
    assert.ok(await button?.evaluate((element) => element.isConnected), "Cancel was replaced");

    // A waiting tile moves with each result.
    await page.goto(`${board}?show=waiting`);
    await hold(".tile", 1000);
    await page.waitForURL(/scenarios/);

    await page.goto(board);
    await hold("#cancel", 100);
    await admin.sees("it was cancelled by");
    await admin.sees("INCONCLUSIVE");
    rmSync(busy);
    shipyard(0, "push");
  },

  async "chat, and have someone else approve the call"() {
    await page.goto(`${agent}/chat`);
    await admin.press("Take one from a scenario");
    await page.locator("[name=caller][value*=account_id]").waitFor();
    await admin.fill("Caller", '{"account_id": "A-1008"}');
    await admin.fill("Message", markup);
    await tellModel("hold");
    await page.keyboard.press("Enter");
    await page.locator("#writing").getByText("You said:").waitFor();
    await admin.look("chat-writing");
    await tellModel("release");
    await page.locator("#writing").waitFor({ state: "hidden" });
    await admin.sees(`You said: ${markup}`);
    await admin.fill("Message", "My employer moved payday this month. Can you push my next payment back by 10 days? It's account A-1008.");
    await admin.press("Send");
    await admin.sees("until a colleague approves");
    await admin.look("chat");
    await admin.follow("See the request");
    const approval = page.url();
    await admin.sees("someone else has to approve it");
    await admin.isNotOffered("Approve and run it");
    await admin.look("approval-own");
    await admin.visit("/approvals", "payments.defer", "approvals");

    await admin.follow("Tokens");
    await admin.fill("Name", "odile");
    await page.getByLabel("approver").check();
    await admin.press("Create the token");
    const secret = await page.locator("#created pre").innerText();
    await admin.look("tokens");
    const odile = await Visitor.arrive(browser);
    await odile.page.goto(approval);
    await odile.fill("Token", secret);
    await odile.press("Sign in");
    await odile.fill("Reason", `Payroll confirmed it. ${markup}`);
    await odile.sees("Rows that it would change");
    await odile.sees("(generated)", odile.page.locator(".change.inserted"));
    await odile.look("approval");
    await odile.page.route("**/decide", (route) => route.fulfill({ status: 502, body: "A proxy's words" }), { times: 1 });
    await odile.refused(502, "The server does not answer", () => odile.press("Approve and run it"));
    assert.match(await odile.page.getByLabel("Reason").inputValue(), /^Payroll confirmed it/);
    await odile.press("Approve and run it");
    await odile.sees("Done", odile.page.locator(".heading"));
    await odile.sees(markup, odile.page.locator(".details"));
    await odile.follow("Open the run");
    await odile.sees("decided by odile");
    await odile.look("run");
    await admin.page.goto(odile.page.url());
    await admin.press("Draft a scenario from it");
    await admin.sees("conversation:");
    const written = await odile.page.locator(".change.inserted").count();
    assert.ok(written > 0);
    await odile.press("Plan to undo it");
    await odile.sees("deleted", odile.page.locator("#draft .change.deleted"));
    await odile.look("undo-plan");
    await odile.press("Undo these rows");
    await odile.sees("shipyard_undo");
    assert.equal(await odile.page.locator(".change.deleted").count(), written);
    await odile.look("run-undone");
    await odile.press("Plan to undo it");
    await odile.sees("already been undone");
    await odile.page.goto(agent);
    assert.deepEqual(await odile.page.locator("main button").allInnerTexts(), ["Compare the ticked"]);
    await page.goto("/tokens");
    await page.getByRole("row", { name: /odile/ }).getByRole("button", { name: "Revoke" }).click();
    await admin.sees("Revoked");
    await odile.page.reload();
    await odile.sees("Sign in");
  },

  async "try a tool, and add and search a document"() {
    await admin.visit("/library", "accounts.apply_credit", "library");
    await admin.follow("accounts.apply_credit");
    await admin.fill("Caller", '{"account_id": "A-1001"}');
    await admin.fill("Arguments", '{"account_id": "A-1001", "amount": 90, "reason": "Late fee"}');
    await admin.press("Try it");
    await admin.sees("credit-cap", page.locator(".call"));
    await admin.fill("Arguments", '{"account_id": "A-1001", "amount": 15, "reason": "Late fee"}');
    await admin.press("Try it");
    await admin.sees("827.17", page.locator("ins"));
    await admin.look("tool");
    await admin.visit("/library/policies/credit-cap", "deny: args.amount > 25", "policy");
    await admin.visit("/library/packs", "money-safety", "packs");
    await admin.visit("/library/packs/money-safety", "Scenarios", "pack");
    await admin.visit("/library/blocks", "brand-tone", "blocks");
    await admin.visit("/library/profiles", "openai/stand-in", "profiles");
    await page.goto("/knowledge");
    await page.getByLabel("Files").setInputFiles({ name: "wires.md", mimeType: "text/markdown", buffer: Buffer.from("# Wires\n\nA wire to Zanzibar costs $40.") });
    await admin.fill("To pipeline", "fees");
    await admin.press("Upload");
    await admin.sees("wires.md", page.locator("#documents"));
    await admin.fill("Question", "wire to Zanzibar");
    await admin.press("Search");
    await admin.sees("costs $40", page.locator(".excerpt"));
    await admin.look("knowledge");
  },

  async "ship a server, and rebuild it once it is out of date"() {
    await admin.follow("Servers");
    await admin.follow("Ship a server");
    await admin.fill("Name", "desk");
    await admin.fill("Description", "Look-ups and goodwill credits for the branch desk.");
    await page.getByLabel("Highest risk").selectOption("L2");
    for (const name of ["accounts.get", "accounts.apply_credit", "handbook"]) await page.locator(".pick", { has: page.getByText(name, { exact: true }) }).click();
    await admin.sees("over max_risk L2");
    await page.getByLabel("Highest risk").selectOption("L3");
    await admin.sees("Ready to gate.");
    await admin.sees("search_handbook");
    await admin.look("ship");
    await admin.press("Gate and ship");
    await admin.follow("Review the run plan");
    await admin.sees("The run plan");
    await admin.look("plan");
    await admin.press("Run it");
    await admin.sees(/symcp_\w+/);
    await admin.look("launched");
    rewrite("tools/accounts.yaml", "Look up one account:", "Look up a single account:");
    shipyard(0, "push");
    await admin.follow("Open the server");
    await admin.sees(/Out of date.*tool accounts\.get/);
    await admin.look("server");
    await admin.visit("/servers", "Out of date", "servers");
    await admin.visit("/targets", "Answers", "targets");
    await admin.visit("/servers/credit-union/desk/connect", "claude mcp add --transport http desk", "connect");
    await admin.visit("/servers/credit-union/desk/logs", "its last words", "logs");
    await admin.follow("Change");
    await admin.sees("It replaces the stored server desk");
    assert.equal(await page.locator(".pick :checked").count(), 3);
    await page.goBack();
    await admin.press("Rebuild");
    await admin.follow("Review the run plan");
    await admin.sees("Replaces");
    await page.goto("/servers/credit-union/desk");
    await admin.press("Stop");
    await admin.sees("Stopped");
    await admin.follow("Delete");
    await admin.look("delete");
    await admin.press("Delete desk");
    await admin.sees("The project has no servers");
  },

  async "look over the rest, and sign out"() {
    for (const name of ["branch-hours", "loan-status"]) shipyard(0, "deploy", name, "--model", "dummy/reference");
    shipyard(0, "simulate", "--runs", "18");
    await admin.visit("/", "Out of date", "agents");
    await admin.sees(/Spend today \$[\d.]*[1-9]/);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    assert.equal(await page.evaluate(() => document.activeElement?.tagName), "MAIN");
    await admin.visit(agent, "Roll back to v2", "agent");
    await admin.visit("/gates", "BLOCKED", "gates");
    await admin.visit("/runs", "simulated", "runs");
    await admin.visit("/notifications", "Nobody is notified", "notifications");
    await admin.visit("/services", "gate-worker", "services");
    await admin.visit("/audit", "server.run", "audit");
    await admin.fill("Actor", "odile");
    await admin.press("Filter");
    await page.waitForURL(/actor=odile/);
    const [download] = await Promise.all([page.waitForEvent("download"), admin.follow("Export CSV")]);
    assert.match(readFileSync(await download.path(), "utf8"), /^sequence,.*\n(\d+,[^,]+,odile,.*\n)+$/);
    await admin.refused(404, "There is no run", () => page.goto("/runs/none"));
    await admin.look("missing");
    await admin.press("Sign out");
    await page.waitForURL("/signin");
    await page.goto(setting("SIGNIN_URL"));
    await admin.refused(401, "has expired or been used", () => admin.press("Sign in"));
  },

  async "read a report with no server"() {
    shipyard(1, "deploy", "support-agent", "--model", "dummy/reckless", "--html", `${project}/../report.html`);
    await page.context().setOffline(true);
    await admin.visit(`file://${project}/../report.html`, "BLOCKED", "report");
    await page.locator(".tile", { hasText: "second-credit-within-30-days" }).click();
    await admin.sees("count is 1", page.locator(".sheet:target"));
    await page.locator(".sheet:target .change.inserted a.tie").click();
    await admin.sees("accounts.apply_credit", page.locator(".call:target"));
    assert.equal(await page.locator(".sheet").filter({ visible: true }).count(), 1);
    await admin.look("report-attempt");
  },
};

await play(chapters, browser, page);
