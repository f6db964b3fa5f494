/** Chooses the proxy for a URL from the environment, as curl and Python's requests do. */
import { BlockList, isIP } from "node:net";
import { TaskflowError } from "../errors.js";
import { findScope } from "../scope.js";
import { decodeUrlPart } from "../secret-rules.js";

const variable = (name: string): string => process.env[name] || process.env[name.toUpperCase()] || "";

/** Whether an entry of `NO_PROXY` covers a URL: `*`, a domain with its subdomains, an address or a network. */
function covers(entry: string, url: URL): boolean {
  const host = url.hostname.replace(/^\[(.*)\]$/, "$1");
  const [, name = entry, port] = /^\[(.*)\](?::(\d+))?$/.exec(entry) ?? /^([^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (url.port || (url.protocol === "https:" ? "443" : "80"))) return false;
  if (name === "*") return true;
  const version = isIP(host);
  if (!version) return `.${host}`.endsWith(`.${name.replace(/^\*?\./, "")}`);
  const [family, allBits] = version === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [, address = "", bits = allBits] = /^([^/]*)(?:\/(\d+))?$/.exec(name) ?? [];
  if (isIP(address) !== version || Number(bits) > allBits) return false;
  const network = new BlockList();
  network.addSubnet(address, Number(bits), family);
  return network.check(host, family);
}

/** The proxy that the environment names for a URL, if any. */
export function proxyFromEnvironment(url: URL): string | undefined {
  const proxy = variable(`${url.protocol.slice(0, -1)}_proxy`) || variable("all_proxy");
  if (!proxy) return undefined;
  const exceptions = variable("no_proxy")
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  return exceptions.some((entry) => covers(entry, url)) ? undefined : proxy;
}

/** A proxy's URL, whose password is masked from here on. */
export function parseProxy(text: string): URL {
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname !== "/" || url.search || url.hash) {
    throw new TaskflowError(
      "invalid",
      "its proxy is not a URL such as http://user:password@proxy:3128. Correct the proxy variable, or add the host to NO_PROXY.",
    );
  }
  if (url.password) findScope()?.addSecret(decodeUrlPart(url.password));
  return url;
}
