import { EventEmitter } from "node:events";
import { Socket } from "node:net";
import { runningScope, type WorkScope } from "../../../worker/scope.js";

/**
 * A socket's events run in the scope that opened it. A pooled connection outlives that scope, so from then on they
 * run in the scope that last wrote to it: the one whose answer is arriving.
 */
export function handOverSockets(): void {
  const users = new WeakMap<Socket, WorkScope>();
  const { write } = Socket.prototype;

  Socket.prototype.write = function (this: Socket, ...args: unknown[]): boolean {
    const scope = runningScope();
    if (scope && !scope.ended) users.set(this, scope);
    return Reflect.apply(write, this, args);
  };
  Socket.prototype.emit = function (this: Socket, ...args: unknown[]): boolean {
    const emit = (): boolean => Reflect.apply(EventEmitter.prototype.emit, this, args);
    const user = runningScope()?.ended ? users.get(this) : undefined;
    return user ? user.within(emit) : emit();
  };
}
