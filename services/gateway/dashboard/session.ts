/** Signing in and out, and what the role may do. */
import type { Role } from '../access.js';
import { accessToken, call, hasStatus } from './api.js';
import { button, byId, html, show } from './dom.js';

export interface Session {
  readonly nets: readonly string[];
  readonly role: Role;
  readonly hasTokens: boolean;
}

const ROLES: readonly Role[] = ['read', 'write', 'admin'];

const login = byId('login') as HTMLFormElement;
const input = login.querySelector('input') as HTMLInputElement;
let current: Session | undefined;
let onChange = () => {};

/** Why the role may not do something, if it may not. */
export function refusal(needed: Role): string | undefined {
  const role = current?.role ?? 'read';
  if (ROLES.indexOf(role) >= ROLES.indexOf(needed)) return undefined;
  return `This needs the ${needed} role, and you are signed in with the ${role} role.`;
}

export async function readSession(): Promise<Session> {
  const token = accessToken.get();
  const session = await call<Session>('');
  // The operator has signed in or out meanwhile.
  if (token !== accessToken.get()) return readSession();
  current = session;
  login.hidden = true;
  if (session.hasTokens)
    show(byId('account'), 'Role: ', html('b', {}, session.role), ' ', button('Sign out', 'out', signOut));
  else show(byId('account'), html('span', { title: 'This gateway has no access tokens' }, 'Open to all'));
  return session;
}

/** Whether the page waits for a token. Until it has one, there is nothing to poll. */
export const isSignedOut = () => !login.hidden;

/** For when the gateway has refused a call for lack of a token that it knows. */
export function demandToken(): void {
  if (accessToken.get() !== null) byId('refusal').textContent = 'The gateway no longer accepts your token.';
  signOut();
}

function signOut(): void {
  accessToken.forget();
  current = undefined;
  show(byId('account'));
  login.hidden = false;
  input.focus();
  onChange();
}

async function signIn(): Promise<void> {
  const token = input.value.trim();
  byId('refusal').textContent = '';
  try {
    await call('', 'GET', undefined, token);
  } catch (error) {
    byId('refusal').textContent = hasStatus(error, 401)
      ? 'The gateway does not know that token. Check that it is whole, and is for this gateway.'
      : (error as Error).message;
    return input.select();
  }
  accessToken.set(token);
  login.reset();
  login.hidden = true;
  onChange();
}

export function followSession(listener: () => void): void {
  onChange = listener;
  login.addEventListener('submit', (event) => {
    event.preventDefault();
    void signIn();
  });
}
