// A bad day at a shop with a live database: outages, reloads and mistakes.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { launch, play, setting, shipyard, Visitor } from "./visitor.js";

const [project, engines] = [setting("PROJECT"), setting("ENGINES")];
const teller = "/agents/shop/teller";
const browser = await launch();
const admin = await Visitor.arrive(browser);
const odile = await Visitor.arrive(browser);
const { page } = admin;
const row = (name: string | RegExp) => page.getByRole("row", { name });

// An order that is SQL is answered with the number of live credits.
async function order(what: string): Promise<string> {
  const response = await fetch(`${setting("CONTROL")}/${encodeURIComponent(what)}`);
  const answer = await response.text();
  assert.ok(response.ok, answer);
  return answer;
}

async function signIn(visitor: Visitor, secret: string): Promise<void> {
  await visitor.page.goto("/signin");
  await visitor.fill("Token", secret);
  await visitor.press("Sign in");
  await visitor.page.waitForURL("/agents");
}

async function say(message: string, answer: string): Promise<void> {
  await admin.fill("Message", message);
  await admin.press("Send");
  await admin.sees(answer, page.locator("#turns"));
}

// It returns the addresses of the run and of its request.
async function askFor(amount: number): Promise<[string, string]> {
  await page.goto(`${teller}/chat`);
  await admin.fill("Caller", '{"id": "A-1"}');
  await say(`Credit ${amount}`, "I heard");
  const to = async (name: string) => (await page.getByRole("link", { name }).getAttribute("href")) ?? "";
  return [await to("Open the run"), await to("See the request")];
}

async function approve(request: string, outcome: string): Promise<void> {
  await odile.page.goto(request);
  await odile.fill("Reason", "Fine");
  await odile.press("Approve and run it");
  await odile.sees(outcome, odile.page.locator(".heading"));
}

async function isMarked(path: string, mark: string): Promise<void> {
  await page.goto(path);
  await admin.sees(mark, page.locator(".heading"));
}

async function download(name: string): Promise<Buffer> {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name }).click()]);
  return readFileSync(await file.path());
}

async function upload(name: string, text: string): Promise<void> {
  await page.getByLabel("Files").setInputFiles({ name, mimeType: "text/markdown", buffer: Buffer.from(text) });
}

const chapters: Record<string, () => Promise<void>> = {
  async "make a token, with mistakes"() {
    shipyard(0, "deploy", "teller");
    await signIn(admin, setting("SHIPYARD_TOKEN"));
    await page.goto("/tokens");
    await admin.isNotOffered("Revoke");
    await page.getByLabel("approver").check();
    await admin.mistypes("Name", "odile b", "Create the token", 400, "name has up to");
    await admin.fill("Name", "odile");
    await admin.mistypes("Only project", "shpo", "Create the token", 404, 'did you mean "shop"');
    await admin.fill("Only project", "shop");
    await admin.mistypes("Only team", "tils", "Create the token", 404, 'did you mean "tills"');
    await admin.look("mistake");
    await admin.fill("Only team", "tills");
    await page.keyboard.press("Enter");
    const secret = await page.locator("#created pre").innerText();
    await page.keyboard.press("Enter");
    await signIn(odile, secret);
    await page.reload();
    assert.equal(await row(/odile/).count(), 1);
    assert.ok(shipyard(0, "tokens", "list").includes(await row(/odile/).locator("code").innerText()));
  },

  async "keep a chat through a reload, Back, and a model that fails part-way"() {
    await page.goto(`${teller}/chat`);
    await order("hold");
    await admin.fill("Message", "Slowly please");
    await admin.press("Send");
    await page.waitForURL(/run=/);
    await admin.fill("Message", "Typed meanwhile");
    await order("release");
    await admin.sees("I heard: Slowly please");
    assert.equal(await page.getByLabel("Message").inputValue(), "Typed meanwhile");
    await say("Outage 20", "has no reply");
    await page.reload();
    for (const text of ["I heard: Slowly please", "give", "Failed"]) await admin.sees(text, page.locator("#turns"));
    assert.equal(await order("select"), "1");
    const chat = page.url();
    await page.goto("/agents");
    await admin.follow("1 run failed today");
    await admin.follow("teller v1");
    await odile.page.goto(page.url());
    await odile.isNotOffered("Continue it");
    await admin.follow("Continue it");
    assert.equal(page.url(), chat);
    await say("Credit 300", "See the request");
    await admin.sees(/^1\s*waiting/, page.locator(".side"));
    await admin.follow("See the request");
    await page.goBack();
    await admin.sees("I heard: Slowly please");
    await admin.look("chat-continued");
  },

  async "follow an approval in each run that waits for it"() {
    const [first, request] = await askFor(500);
    const [second, same] = await askFor(500);
    assert.equal(same, request);
    await approve(request, "Done");
    for (const run of [first, second]) await isMarked(run, "Answered");

    const [failing, doomed] = await askFor(700);
    await order("insert into credits (amount) values (700)");
    await approve(doomed, "Failed");
    await isMarked(failing, "Failed");
    await admin.follow("Its audit entries");
    await admin.sees("approval.finished");
    assert.equal(await row(/approval\./).count(), 3);
    await admin.fill("Run", "");
    await admin.fill("Call", request.split("/").pop() ?? "");
    await admin.fill("From", new Date(Date.now() - 3_600_000).toISOString().slice(0, 10));
    await admin.press("Filter");
    await page.waitForURL(/from=2/);
    assert.equal(await row(/approval\./).count(), 3);
    await admin.fill("To, UTC", "2020-01-01");
    await admin.press("Filter");
    await admin.sees("No entries match");
    await page.goto("/approvals?show=all");
    await admin.sees("odile", row(/700/));
    await page.goto("/runs");
    await admin.mistypes("Caller", "A-1", "Filter", 400, "such as account_id=A-1001");
    await admin.fill("Caller", "id=A-1");
    await admin.press("Filter");
    await page.waitForURL(/caller=id/);
    assert.equal(await row(/teller/).count(), 3);
  },

  async "see the model and the database go down"() {
    const [run, request] = await askFor(800);
    await page.goto("/services");
    for (const name of [/model openai/, /live database/]) await admin.sees("Answers", row(name));
    await order("stop the model");
    await order("stop the database");
    await page.waitForTimeout(100); // An answer stands for this long.
    await page.reload();
    for (const name of [/model openai/, /live database/]) await admin.sees("Down", row(name));
    await admin.visit("/agents", "Down: live database of shop", "agents-down");
    await page.goto(teller);
    await admin.sees("The model openai/stand-in is down.");
    await approve(request, "Approved");
    await odile.sees("It will be tried again");
    await isMarked(run, "Awaiting approval");
    await order("start the model");
    await order("start the database");
    await order("stop the twins");
    await page.goto(`${teller}/chat`);
    await say("Credit 30", "I heard");
  },

  async "save, with typing meanwhile, a refused deploy and mistakes"() {
    await page.goto("/agents");
    await admin.mistypes("New agent", "my agent", "Write it", 400, "A name has");
    await page.goto(teller);
    await admin.mistypes("Model", "opnai/stand-in", "Deploy", 400, "Unknown provider");
    await page.goto(`${teller}/files`);
    await admin.mistypes("New file", "notes.txt", "Add scenarios", 400, "files are");
    await admin.type("Be kind.", " Be brief.");
    await page.route("**/files", (route) => admin.type("Be kind.", " Be exact.").then(() => route.continue()), { times: 1 });
    await admin.press("Save");
    await admin.sees("Saved, but for what you typed since");
    await admin.sees("newer than the project's folder");
    await admin.press("Save");
    await admin.sees(/^Saved$/);
    // The API refuses a deploy whose idempotency key is too long.
    await admin.type("Be kind.", " Be warm.");
    await page.locator("#editing [name=key]").evaluate((key: HTMLInputElement) => (key.value = "k".repeat(5000)));
    await admin.refused(400, "The file was saved, and nothing was deployed", () => admin.press("Save and deploy"));
    await admin.type("Be kind.", " Be fair.");
    await admin.press("Save");
    await admin.sees(/^Saved$/);
    await page.reload();
    await admin.sees("Be brief. Be exact. Be warm. Be fair.");

    await admin.follow("scenarios/greets.yaml");
    await admin.refused(400, "Nothing was removed", () => admin.press("Remove this file"));
    writeFileSync(`${project}/agents/teller/scenarios/old.yaml`, "{name: old, conversation: [{user: Hi}], assert: [{unchanged: all}]}");
    shipyard(0, "push");
    await page.goto(`${teller}/files?path=scenarios/old.yaml`);
    await admin.press("Remove this file");
    await page.waitForURL(`${teller}/files`);
    await admin.isNotOffered("scenarios/old.yaml");
    assert.match(shipyard(0, "pull"), /old\.yaml \(removed\)/);

    await page.goto("/agents/shop/lender/checks");
    await admin.press("Run the check");
    await page.locator("details", { hasText: "Next page" }).first().evaluate((section: HTMLDetailsElement) => (section.open = true));
    for (let n = 0; n < 2; n++) await admin.follow("Next page");
    await admin.sees("case-59", page.locator("#paged"));
  },

  async "work as one team"() {
    const lena = await Visitor.arrive(browser);
    await signIn(lena, shipyard(0, "tokens", "create", "lena", "--role", "deployer", "--team", "loans").split("\n")[0] ?? "");
    await lena.page.goto("/library/tools/give");
    await lena.sees("2 outside your team");
    await lena.isNotOffered("Try it");
    await lena.page.goto("/ship");
    assert.equal(await lena.page.getByLabel("Team").inputValue(), "loans");
    await lena.fill("Team", "");
    await lena.refused(403, "limited to team loans", () => lena.fill("Name", "loan-desk"));
    await lena.page.goto("/audit");
    shipyard(0, "tokens", "revoke", "lena");
    await lena.follow("Export CSV");
    await lena.page.waitForURL("/signin?next=%2Faudit%3Fas%3Dcsv");

    await page.goto("/library/tools/give");
    await admin.fill("Arguments", '{"amount": 500}');
    await admin.press("Try it");
    await admin.sees("Nobody approved it");
    await admin.sees("OK, if approved", page.locator(".call"));
  },

  async "add and remove documents"() {
    await page.goto("/knowledge");
    await admin.fill("Question", "wire");
    await upload("wires.md", "A wire costs $40.");
    await admin.mistypes("To pipeline", "Fees", "Upload", 400, "would not be valid");
    await upload("late.md", "A late fee is $35.");
    await admin.fill("To pipeline", "fees");
    await admin.refused(409, "docs/late.md is kept in the project's folder", () => admin.press("Upload"));
    await upload("wires.md", "A wire costs $40.");
    await admin.fill("To pipeline", "wires");
    await admin.press("Upload");
    await admin.sees("search_wires");
    await admin.press("Search");
    await admin.sees("costs $40", page.locator(".excerpt"));
    writeFileSync(`${project}/knowledge/more.yaml`, "{name: Wires, documents: [docs/late.md]}");
    assert.match(shipyard(2, "push"), /wires/);
    await admin.press("Remove knowledge/wires.added/wires.md");
    await admin.sees("was removed");
    assert.equal(await page.getByText("search_wires").count(), 0);
    shipyard(0, "push");
  },

  async "run a server on another target, and delete it"() {
    await page.goto("/servers/shop/till");
    for (const action of ["Change", "Delete"]) await admin.isNotOffered(action);
    await page.goto("/ship");
    await admin.fill("Name", "desk");
    await page.locator(".pick", { hasText: "give" }).click();
    await admin.press("Gate and ship");
    await admin.follow("Review the run plan");
    await admin.mistypes("Another target", "yadr", "Run it", 400, 'did you mean "yard"');
    await admin.fill("Another target", "yard");
    await admin.fill("Another port", "18300");
    await admin.press("Run it");
    await admin.sees("Nothing has been run yet.");
    await admin.press("Run it");
    await admin.follow("Open the server");
    await admin.sees("Running", page.locator(".heading"));
    assert.match(readFileSync(`${engines}/yard/calls`, "utf8"), /run --detach.*127\.0\.0\.1:18300/);
    await admin.press("Stop");
    await admin.press("Start");
    await admin.sees("Running", page.locator(".heading"));
    assert.ok((await download("Download the bundle")).includes("desk/manifest.json"));
    await page.goto("/servers/shop/desk/connect?over=stdio");
    for (const text of ["BEGIN PUBLIC KEY", setting("SHIPYARD_BIN")]) await admin.sees(text, page.locator(".snippet"));

    writeFileSync(`${engines}/yard/ready`, "ready\ndatabase: it does not answer\n");
    await page.goto("/ship?from=desk");
    await page.getByLabel("Target").selectOption("yard");
    await admin.press("Gate and ship");
    await admin.sees("Review the run plan");
    writeFileSync(`${project}/shipyard.yaml`, readFileSync(`${project}/shipyard.yaml`, "utf8").replace(/targets:.*/, ""));
    shipyard(0, "push");
    await admin.visit("/servers", "Degraded", "servers-degraded");
    await admin.follow("desk");
    await admin.follow("Delete");
    await admin.press("Delete desk");
    await page.waitForURL(/servers\?/);
    assert.deepEqual([await row(/desk/).count(), existsSync(`${engines}/yard/id`)], [0, false]);
  },

  async "reload the status page of run-bundle"() {
    // By now the call that was approved during the outage has been tried again.
    await odile.sees("Done", odile.page.locator(".heading"));
    const context = await browser.newContext({ httpCredentials: { username: "me", password: setting("BUNDLE_TOKEN") } });
    const status = await context.newPage();
    const before = Number(await order("select"));
    await status.goto(setting("BUNDLE_URL"));
    await status.locator("summary").click();
    await status.getByLabel("Arguments").fill('{"amount": 7}');
    await status.getByRole("button", { name: "Call give" }).dblclick();
    await status.getByRole("status").waitFor();
    await status.reload();
    await status.getByRole("status").waitFor();
    assert.equal(Number(await order("select")), before + 1);
  },

  async "watch a board while the server goes and comes back"() {
    await order("hold");
    await page.goto(teller);
    await admin.press("Deploy");
    await admin.sees("greets", page.locator(".tile.busy"));
    admin.serverIsGone = true;
    await order("stop the server");
    await admin.sees("The server does not answer.");
    await order("release");
    await order("start the server");
    await admin.sees("v2 is LIVE.");
    assert.ok(await page.locator("#lost").isHidden());
  },
};

await play(chapters, browser, page);
