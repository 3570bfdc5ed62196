// Sends a Node program's calls of Google to Slotproof, and refuses every other connection.
// Use it as: SLOTPROOF_URL=http://127.0.0.1:8000 node --require ./redirect.cjs PROGRAM
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const { syncBuiltinESMExports } = require("node:module");

const base = new URL(process.env.SLOTPROOF_URL);
const [scheme, port] = base.protocol === "https:" ? [https, "443"] : [http, "80"];

// This is what keeps the program from Google, whether or not a redirect below takes effect.
const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...given) {
  const [target] = given.flat();
  const isOurs =
    !target.path &&
    target.host === base.hostname.replace(/^\[|\]$/g, "") &&
    String(target.port) === (base.port || port);
  if (!isOurs) throw new Error(`refused a connection to anything but ${base.host}`);
  return connect.apply(this, given);
};

function redirected(target) {
  const url = URL.canParse(target) && new URL(target);
  const isGoogles = url && url.hostname.endsWith(".googleapis.com");
  return isGoogles ? base.origin + url.pathname + url.search : null;
}

// Google's libraries use the first of these, and programs that write their own batches the second.
const [secure, ours] = [https.request, scheme.request];
https.request = (target, ...rest) => {
  const url = redirected(target);
  return url ? ours(url, ...rest) : secure(target, ...rest);
};
const fetch = globalThis.fetch;
globalThis.fetch = (target, ...rest) => fetch(redirected(target) ?? target, ...rest);
syncBuiltinESMExports();
