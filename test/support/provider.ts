import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

export const CLIENT = { id: "taskflow", secret: "secret of the tests" };

/** An HTTP server on a port of loopback that the system assigns. */
export async function listenOnLoopback(listener: RequestListener) {
  const http = createServer(listener).listen(0, "127.0.0.1");
  await once(http, "listening");
  return {
    url: `http://127.0.0.1:${(http.address() as AddressInfo).port}`,
    close: () => http.close().closeAllConnections(),
  };
}

/** An OpenID Connect provider whose page asks only for a user's name. `people` has each user's claims. */
export async function startProvider(callbackUrl: string, people: Record<string, object>) {
  const state = { down: false };
  const server = await listenOnLoopback((request, response) => {
    if (state.down) request.socket.destroy();
    else if (!request.url!.startsWith("/interaction/")) void answer(request, response);
    else if (request.method === "GET")
      response.setHeader("content-type", "text/html").end('<form method="post"><input name="user" aria-label="User">');
    else {
      void text(request).then(async (body) => {
        const accountId = new URLSearchParams(body).get("user")!;
        const grant = new provider.Grant({ accountId, clientId: CLIENT.id });
        grant.addOIDCScope("openid email profile groups");
        await provider.interactionFinished(request, response, {
          login: { accountId },
          consent: { grantId: await grant.save() },
        });
      });
    }
  });
  const provider = new Provider(server.url, {
    clients: [{ client_id: CLIENT.id, client_secret: CLIENT.secret, redirect_uris: [callbackUrl] }],
    claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
    cookies: { keys: ["key of the tests"] },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
    ttl: { Interaction: 600, Session: 600, Grant: 600, AccessToken: 600, IdToken: 600 },
  });
  const answer = provider.callback();
  return { ...server, state };
}
