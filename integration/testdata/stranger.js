// A writer and a verifier of evidence that share no code with Runeward.
//   write SCOPE   prints an evidence file in the plain format
//   verify FILE   checks one, knowing the plain format alone
//   seals FILE    checks the seals too, as docs/chronicle.md describes them
const crypto = require("crypto"), assert = require("assert"), fs = require("fs");

const sha = data => crypto.createHash("sha256").update(data).digest("hex");
const digest = values => sha(Buffer.concat(values.flatMap(value => {
  const bytes = Buffer.from(String(value)), length = Buffer.alloc(8);
  length.writeBigUInt64BE(BigInt(bytes.length));
  return [length, bytes];
})));

function hashOf(e) {
  const args = e.args ?? [], meta = Object.entries(e.meta ?? {}).sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
  return digest([e.seq, e.time, e.session_id, e.sandbox, e.profile, e.tool, e.action, args.length, ...args, e.verdict,
    e.exit_code, e.duration_ms, meta.length, ...meta.flat(), +e.redacted, e.payload_hash ?? "", e.prev_hash]);
}

function write(scope) {
  const { publicKey, privateKey } = crypto.generateKeyPairSync("ed25519");
  const raw = Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url"), key_id = sha(raw).slice(0, 16);
  let events = [];
  for (const session of "abaaba") {
    const seq = events.length + 1, e = {
      seq, time: `2026-01-02T03:04:0${seq}.25Z`, session_id: session, sandbox: session, profile: "dev", tool: "shell",
      action: "echo <é>", verdict: "allow", exit_code: seq - 2, duration_ms: seq, redacted: seq == 3, prev_hash: events.at(-1)?.hash ?? "",
    };
    if (seq % 2) Object.assign(e, { args: ["echo", "<é>"], meta: { tenant: "t", actor: "\u2028" }, key_id });
    if (e.redacted) e.payload_hash = sha("original");
    e.hash = hashOf(e);
    e.sig = crypto.sign(null, Buffer.from(e.hash), privateKey).toString("base64");
    events.push(e);
  }
  if (scope?.startsWith("session:")) events = events.filter(e => scope == "session:" + e.session_id);
  const resolved = "name: dev\n", findings = [{ severity: "warn", field: "policy[0]", message: "shadowed" }];
  console.log(JSON.stringify({
    chronicle: { events, scope, key_id, public_key: raw.toString("base64") }, format: "runeward-evidence/v1",
    generated_at: "2026-01-02T04:00:00+01:00", runeward_version: "other", policy: { name: "dev", resolved, sha256: sha(resolved), findings },
  }, null, "\t"));
}

function verify(path) {
  const file = JSON.parse(fs.readFileSync(path)), bundle = file.chronicle ?? file, raw = Buffer.from(bundle.public_key, "base64");
  const key = crypto.createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: raw.toString("base64url") } });
  const signed = (text, sig) => assert(crypto.verify(null, Buffer.from(text), key, Buffer.from(sig, "base64")), text);
  if (file.chronicle) assert.deepEqual([file.format, file.policy.sha256], ["runeward-evidence/v1", sha(file.policy.resolved)]);
  assert.equal(bundle.key_id, sha(raw).slice(0, 16));
  const whole = (bundle.scope ?? "all") == "all";
  let last = { seq: 0, hash: "" };
  for (const e of bundle.events) {
    assert.equal(e.hash, hashOf(e));
    signed(e.hash, e.sig);
    assert(e.seq > last.seq && (whole || bundle.scope == "session:" + e.session_id));
    if (whole || e.seq == last.seq + 1) assert.equal(e.prev_hash, last.hash);
    last = e;
  }
  return { file, bundle, signed };
}

function seals(path) {
  const { file, bundle, signed } = verify(path), seal = bundle.seal, prefix = "runeward-seal/v1:";
  assert.deepEqual([seal.count, seal.hashes_sha256], [bundle.events.length, sha(bundle.events.map(e => e.hash).join(""))]);
  signed(prefix + digest(["chronicle", bundle.scope, seal.time, seal.selection, seal.count, seal.hashes_sha256]), seal.sig);
  if (!file.chronicle) return;
  const policies = [file.policy, ...file.other_policies ?? []];
  const values = policies.flatMap(({ name, role = "", source = "", image = "", sha256, findings = [] }) =>
    [name, role, source, image, sha256, findings.length, ...findings.flatMap(f => [f.severity, f.field, f.message, f.line ?? 0, f.fix ?? ""])]);
  signed(prefix + digest(["evidence", file.format, file.generated_at, file.runeward_version, seal.sig, policies.length, ...values]), file.seal);
}

({ write, verify, seals })[process.argv[2]](process.argv[3]);
