// A person at a browser, and what is checked on every page that they look at.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import axe from "axe-core";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

export function setting(name: string): string {
  return process.env[name] || assert.fail(`${name} is not set`);
}

const faults: string[] = [];

export function shipyard(exitCode: number, ...args: string[]): string {
  const { status, stdout, stderr } = spawnSync(setting("SHIPYARD_BIN"), args, { cwd: setting("PROJECT"), encoding: "utf8" });
  assert.equal(status, exitCode, stdout + stderr);
  return stdout + stderr;
}

// Plays the chapters in order, and says what the page showed if one fails.
export async function play(chapters: Record<string, () => Promise<void>>, browser: Browser, page: Page): Promise<void> {
  try {
    for (const [title, chapter] of Object.entries(chapters)) {
      const start = performance.now();
      await chapter();
      console.log(`ok  ${title} (${((performance.now() - start) / 1000).toFixed(1)} s)`);
    }
  } catch (error) {
    faults.push(`${error instanceof Error ? error.stack : String(error)}\nat ${page.url()}, which says:\n${(await page.innerText("body")).slice(0, 3000)}`);
  }
  await browser.close();
  assert.ok(faults.length === 0, faults.join("\n"));
}

export function launch(): Promise<Browser> {
  const args = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  return chromium.launch({ executablePath: setting("CHROMIUM"), args });
}

// Each view is audited in the two that differ most. The other two are for screenshots.
const looks = [
  { device: "phone", width: 390, colorScheme: "light", audited: false },
  { device: "phone", width: 390, colorScheme: "dark", audited: true },
  { device: "desktop", width: 1360, colorScheme: "dark", audited: false },
  { device: "desktop", width: 1360, colorScheme: "light", audited: true },
] as const;

export class Visitor {
  private expectedStatus = 0;
  // While the server is gone, the browser logs each try to reach it.
  serverIsGone = false;

  private constructor(readonly page: Page) {
    page.setDefaultTimeout(40_000);
    page.on("pageerror", (error) => faults.push(`${page.url()}: ${error.message}`));
    page.on("dialog", (dialog) => void (dialog.type() === "alert" ? faults.push("a script was run from text") : dialog.accept()));
    page.on("console", (message) => {
      const expected = this.serverIsGone || message.text().includes(`responded with a status of ${this.expectedStatus} `);
      if (["error", "warning"].includes(message.type()) && !expected) faults.push(`${page.url()}: ${message.text()}`);
    });
    page.on("request", (request) => {
      if (!new RegExp(`^(data:|file:|${setting("SHIPYARD_URL")}/)`).test(request.url())) faults.push(`a page asked for ${request.url()}`);
    });
  }

  static async arrive(browser: Browser): Promise<Visitor> {
    const context = await browser.newContext({ baseURL: setting("SHIPYARD_URL"), viewport: { width: 1360, height: 860 }, reducedMotion: "reduce" });
    return new Visitor(await context.newPage());
  }

  async press(name: string): Promise<void> {
    await this.page.waitForLoadState();
    await this.page.getByRole("button", { name, exact: true }).click();
  }

  async follow(name: string | RegExp): Promise<void> {
    await this.page.getByRole("link", { name, exact: true }).first().click();
    await this.page.waitForLoadState();
  }

  async fill(label: string, text: string): Promise<void> {
    await this.page.waitForLoadState();
    await this.page.getByLabel(label).first().fill(text);
  }

  async sees(text: string | RegExp, within: Locator = this.page.locator("body")): Promise<void> {
    await within.getByText(text).filter({ visible: true }).first().waitFor();
  }

  async type(lineWith: string, text: string): Promise<void> {
    await this.page.locator(".cm-line", { hasText: lineWith }).click();
    await this.page.keyboard.press("End");
    await this.page.keyboard.insertText(text);
  }

  async isNotOffered(name: string): Promise<void> {
    assert.equal(await this.page.locator("main :is(a, button)").getByText(name, { exact: true }).count(), 0, `${name} is offered`);
  }

  // A mistake leaves the page and the field's text as they are, and is explained for that field.
  async mistypes(label: string, text: string, button: string, status: number, why: string): Promise<void> {
    const { page } = this;
    const [address, field] = [page.url(), page.getByLabel(label).first()];
    await this.fill(label, text);
    await this.refused(status, why, () => this.press(button));
    await this.sees(why, page.locator(`#${await field.getAttribute("aria-describedby")}`));
    assert.deepEqual([page.url(), await field.inputValue()], [address, text]);
  }

  // The browser logs every refusal as an error, so those that are meant to happen are named.
  async refused(status: number, text: string | RegExp, action: () => Promise<unknown>): Promise<void> {
    this.expectedStatus = status;
    await action();
    await this.sees(text);
  }

  async visit(path: string, text: string | RegExp, name: string): Promise<void> {
    await this.page.goto(path);
    await this.sees(text, this.page.locator("main"));
    await this.look(name);
  }

  async look(name: string): Promise<void> {
    const { page } = this;
    const folder = process.env.SCREENSHOTS;
    await page.waitForLoadState();
    this.expectedStatus = 0;
    if (await page.evaluate(() => !("axe" in window))) await page.evaluate(axe.source);
    for (const { device, width, colorScheme, audited } of looks.filter((look) => look.audited || folder)) {
      await page.setViewportSize({ width, height: 860 });
      await page.emulateMedia({ colorScheme });
      await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
      if (folder) await page.screenshot({ path: `${folder}/${name}-${device}-${colorScheme}.png`, fullPage: true, caret: "initial" });
      if (!audited) continue;
      const found = await page.evaluate(async () => {
        const { violations } = await (window as unknown as { axe: typeof axe }).axe.run({ preload: false, resultTypes: ["violations"] });
        const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
        const cut = [document.documentElement, ...Array.from(document.querySelectorAll(".card"))].filter((box) => box.scrollWidth > box.clientWidth + 1);
        return [...serious.map(({ id, nodes }) => `${id} at ${nodes[0]?.html}: ${nodes[0]?.failureSummary}`), ...cut.map((box) => `${box.tagName} ${box.className} is too wide`)];
      });
      faults.push(...found.map((fault) => `${name}, ${device}, ${colorScheme}: ${fault}`));
    }
  }
}
