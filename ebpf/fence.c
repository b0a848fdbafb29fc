//go:build ignore

// The fence around a sandbox's cgroup. It uses no helper newer than Linux 6.1
// and no kernel structure, so one object loads everywhere.

#include <linux/bpf.h>
#include <linux/in.h>
#include <linux/ip.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define REFUSE 0
#define ALLOW 1

#define SOCK_STREAM 1
#define IPPROTO_ICMPV6 58
#define LOOPBACK_INDEX 1
#define TCP_FLAGS_OFFSET 13
#define TCP_SYN 0x02
#define TCP_ACK 0x10

// Distinct sightings that one sandbox may hold between drains.
#define QUOTA 1024

// Zero refuses everything, as storage is zero until it is configured.
enum mode { SEALED, PROXIED, OPEN };
enum kind { TALLY, REFUSED, PASSED };

struct sandbox {
	__u64 id;
	__u64 seen; // sightings so far, kept or not
	__u32 mode;
	__be32 own[2]; // its addresses besides loopback
	__u32 padding;
};

// A TALLY, zero but for its sandbox, counts that sandbox's other entries.
struct sighting {
	__u64 sandbox;
	__be32 address[4]; // IPv4 is mapped
	__u16 port;
	__u8 protocol;
	__u8 kind;
	__u8 program[16];
	__u32 padding;
};

// Packet hooks run in no particular process, so a socket remembers its maker.
struct origin {
	__u8 program[16];
	__be32 last_address;
	__u16 last_port;
};

struct prefix {
	__u32 length;
	__be32 address;
};

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_STORAGE);
	__type(key, __u64); // the cgroup attached to, also for its descendants
	__type(value, struct sandbox);
} sandboxes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32 * QUOTA);
	__type(key, struct sighting);
	__type(value, __u64);
} sightings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct origin);
} origins SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__type(key, struct prefix);
	__type(value, __u8);
} barred SEC(".maps");

volatile const __u64 host_namespace;

static __always_inline __u64 *counter(struct sighting *key)
{
	__u64 zero = 0;

	bpf_map_update_elem(&sightings, key, &zero, BPF_NOEXIST);
	return bpf_map_lookup_elem(&sightings, key);
}

static __always_inline void record(struct sandbox *box, struct sighting *seen, int verdict)
{
	seen->sandbox = box->id;
	seen->kind = verdict == ALLOW ? PASSED : REFUSED;
	__u64 *count = bpf_map_lookup_elem(&sightings, seen);
	if (!count) {
		struct sighting key = { .sandbox = box->id };
		__u64 *tally = counter(&key);
		if (tally && *tally < QUOTA) {
			__sync_fetch_and_add(tally, 1);
			count = counter(seen);
		}
	}
	if (count)
		__sync_fetch_and_add(count, 1);
	// Last, so that a reader never takes a sighting in progress for a lost one.
	__sync_fetch_and_add(&box->seen, 1);
}

static __always_inline int is_inside(struct sandbox *box, __be32 address)
{
	return !address || bpf_ntohl(address) >> 24 == 127 || address == box->own[0] || address == box->own[1];
}

static __always_inline int is_barred(__be32 address)
{
	struct prefix key = { 32, address };

	return bpf_map_lookup_elem(&barred, &key) != NULL;
}

SEC("cgroup/sock_create")
int fence_create(struct bpf_sock *sk)
{
	// There, loopback is the host's.
	if (bpf_get_netns_cookie(sk) == host_namespace)
		return REFUSE;
	// Other protocols connect without the hooks below, and would hang.
	__u32 protocol = sk->protocol;
	if (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP && protocol != IPPROTO_ICMP && protocol != IPPROTO_ICMPV6)
		return REFUSE;
	struct origin *origin = bpf_sk_storage_get(&origins, sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);
	if (origin)
		bpf_get_current_comm(origin->program, sizeof(origin->program));
	return ALLOW;
}

// A refusal here fails at once, where a dropped SYN would be sent again.
static __always_inline int judge_connect(struct bpf_sock_addr *ctx, struct sighting *seen)
{
	// A datagram socket's connect sends nothing; resolvers use it to sort addresses.
	if (ctx->type != SOCK_STREAM)
		return ALLOW;
	struct sandbox *box = bpf_get_local_storage(&sandboxes, 0);
	__be32 *address = seen->address;
	int verdict = REFUSE;
	if (box->mode != SEALED && !address[0] && !address[1]) {
		if (!address[2] && bpf_ntohl(address[3]) <= 1) // :: and ::1
			return ALLOW;
		if (address[2] == bpf_htonl(0xffff)) {
			if (box->mode == PROXIED || is_inside(box, address[3]))
				return ALLOW;
			verdict = is_barred(address[3]) ? REFUSE : ALLOW;
		}
	}
	seen->port = bpf_ntohs(ctx->user_port);
	seen->protocol = IPPROTO_TCP;
	bpf_get_current_comm(seen->program, sizeof(seen->program));
	record(box, seen, verdict);
	return verdict;
}

SEC("cgroup/connect4")
int fence_connect4(struct bpf_sock_addr *ctx)
{
	struct sighting seen = { .address = { 0, 0, bpf_htonl(0xffff), ctx->user_ip4 } };

	return judge_connect(ctx, &seen);
}

SEC("cgroup/connect6")
int fence_connect6(struct bpf_sock_addr *ctx)
{
	struct sighting seen = { .address = { ctx->user_ip6[0], ctx->user_ip6[1], ctx->user_ip6[2], ctx->user_ip6[3] } };

	return judge_connect(ctx, &seen);
}

// One sighting for each run of packets from a socket to a destination.
static __always_inline void record_packet(struct sandbox *box, struct __sk_buff *skb, struct iphdr *ip, int verdict)
{
	struct sighting seen = { .address = { 0, 0, bpf_htonl(0xffff), ip->daddr }, .protocol = ip->protocol };
	__be16 ports[2] = {};

	if (ip->protocol != IPPROTO_ICMP)
		bpf_skb_load_bytes(skb, ip->ihl * 4, ports, sizeof(ports));
	seen.port = bpf_ntohs(ports[1]);

	struct bpf_sock *sk = skb->sk;
	if (sk)
		sk = bpf_sk_fullsock(sk);
	struct origin *origin = sk ? bpf_sk_storage_get(&origins, sk, NULL, 0) : NULL;
	if (origin) {
		if (origin->last_address == ip->daddr && origin->last_port == seen.port)
			return;
		origin->last_address = ip->daddr;
		origin->last_port = seen.port;
		__builtin_memcpy(seen.program, origin->program, sizeof(seen.program));
	}
	record(box, &seen, verdict);
}

// This hook comes after nftables, so a redirected packet is bound for loopback.
SEC("cgroup_skb/egress")
int fence_egress(struct __sk_buff *skb)
{
	struct sandbox *box = bpf_get_local_storage(&sandboxes, 0);
	int looped = skb->ifindex == LOOPBACK_INDEX;
	struct iphdr ip;

	if (box->mode == SEALED || bpf_skb_load_bytes(skb, 0, &ip, sizeof(ip)))
		return REFUSE;
	if (ip.version != 4)
		return looped ? ALLOW : REFUSE;
	if (looped && is_inside(box, ip.daddr))
		return ALLOW;
	int verdict = box->mode == OPEN && !is_barred(ip.daddr) ? ALLOW : REFUSE;
	if (verdict == REFUSE || ip.protocol != IPPROTO_TCP)
		record_packet(box, skb, &ip, verdict);
	return verdict;
}

SEC("cgroup_skb/ingress")
int fence_ingress(struct __sk_buff *skb)
{
	struct sandbox *box = bpf_get_local_storage(&sandboxes, 0);
	struct iphdr ip;
	__u8 flags;

	if (skb->ingress_ifindex == LOOPBACK_INDEX)
		return ALLOW;
	if (box->mode != OPEN || bpf_skb_load_bytes(skb, 0, &ip, sizeof(ip)) || ip.version != 4 || is_barred(ip.saddr))
		return REFUSE;
	if (ip.protocol != IPPROTO_TCP)
		return ALLOW;
	if (bpf_skb_load_bytes(skb, ip.ihl * 4 + TCP_FLAGS_OFFSET, &flags, sizeof(flags)))
		return REFUSE;
	return (flags & (TCP_SYN | TCP_ACK)) == TCP_SYN ? REFUSE : ALLOW;
}
