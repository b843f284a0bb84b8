// The calls that only a tenant's backend makes. Each owner is derived again before use.

import { FalseProofError } from "../errors.ts";
import { ownerOfName } from "../protocol/owners.ts";
import * as views from "../protocol/views.ts";
import type { Http } from "./http.ts";
import { Cursor, PAGE_SIZE } from "./reading.ts";

export async function* listUsers(http: Http, namespace: Uint8Array) {
  for (const cursor = new Cursor(); cursor.at !== null; ) {
    const query = new URLSearchParams({ cursor: cursor.at, limit: `${PAGE_SIZE}` });
    const { users, next } = await http.ask(views.userPage, `/v1/users?${query}`);
    cursor.follow(next);
    yield* users.map((user) => checkOwner(user, ownerOfName(namespace, user.name)));
  }
}

export const createToken = async (http: Http, owner: string) =>
  checkOwner(await http.ask(views.userToken, "/v1/tokens", {}), owner);

function checkOwner<T extends { owner: string }>(answer: T, derived: string): T {
  if (answer.owner === derived) return answer;
  const reason = `the server does not give this user the owner ${derived}: is the namespace right?`;
  throw new FalseProofError(3, reason);
}
