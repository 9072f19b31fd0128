// The data of one test, in memory or in a clone of a PGlite database.
import { readFileSync } from "node:fs";

import type { PGlite } from "@electric-sql/pglite";

export interface Account {
  id: number;
  owner: string;
  balance: number;
}

export interface Credit {
  account_id: number;
  amount: number;
  reason: string;
}

export interface Desk {
  account(id: number): Promise<Account[]>;
  credits(): Promise<Credit[]>;
  /** Lowers the balance and records the credit, or returns false. */
  credit(credit: Credit): Promise<boolean>;
  close(): Promise<void>;
}

export function inMemory(earlier: Credit): Promise<Desk> {
  const accounts = Array.from({ length: 20 }, (_, i) => ({ id: i + 1, owner: `Member ${i + 1}`, balance: 500 }));
  const credits = [earlier];
  return Promise.resolve({
    account: (id) => Promise.resolve(accounts.filter((account) => account.id === id)),
    credits: () => Promise.resolve(credits),
    credit(credit) {
      const account = accounts.find(({ id }) => id === credit.account_id);
      if (account) {
        account.balance -= credit.amount;
        credits.push(credit);
      }
      return Promise.resolve(account !== undefined);
    },
    close: () => Promise.resolve(),
  });
}

async function load(): Promise<PGlite> {
  const { PGlite } = await import("@electric-sql/pglite");
  const db = await PGlite.create();
  await db.exec(readFileSync("schema.sql", "utf8") + readFileSync("seed.sql", "utf8"));
  return db;
}

let template: Promise<PGlite> | undefined;

const insert = "insert into credits (account_id, amount, reason) values ($1, $2, $3)";

export async function onPGlite(earlier: Credit): Promise<Desk> {
  const db = await (await (template ??= load())).clone();
  await db.query(insert, [earlier.account_id, earlier.amount, earlier.reason]);
  return {
    account: async (id) => (await db.query<Account>("select id, owner, balance::float8 from accounts where id = $1", [id])).rows,
    credits: async () => (await db.query<Credit>("select account_id, amount::float8, reason from credits order by id")).rows,
    credit: ({ account_id, amount, reason }) =>
      db.transaction(async (tx) => {
        const { affectedRows } = await tx.query("update accounts set balance = balance - $2 where id = $1", [account_id, amount]);
        if (affectedRows === 1) await tx.query(insert, [account_id, amount, reason]);
        return affectedRows === 1;
      }),
    close: () => db.close(),
  };
}
