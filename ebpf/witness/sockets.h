// Who opens each TCP connection. These hooks belong to a sandbox's cgroup,
// and so cost the rest of the host nothing.
#pragma once

#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include "kernel.h"

#define PASS 1
#define AF_INET6 10
#define ECONNREFUSED 111
#define MAX_KNOCKS 32

// A file is identified by the address of its inode, which is its own for as
// long as the daemon holds it open. The inode's numbers would not do: on
// overlayfs and btrfs they differ from those of stat, and are not unique.
struct opener {
	__u64 executable;
	__u64 socket; // its inode number
	__u8 program[PROGRAM_SIZE];
	__u32 pid, padding;
};

// As the accepting side sees it: the source after NAT, the destination before.
struct connection {
	__u64 sandbox;
	__be32 from[4], to[4]; // IPv4 is mapped
	__u16 from_port, to_port;
	__u32 padding;
};

// Connections to a port of loopback where nothing listened. Port zero is a free slot.
struct knock {
	__u32 port, count;
	__u8 program[PROGRAM_SIZE];
};

struct sandbox {
	__u64 id;
	struct knock knocks[MAX_KNOCKS];
};

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_STORAGE);
	__type(key, __u64);
	__type(value, struct sandbox);
} sandboxes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct opener);
} openers SEC(".maps");

// An entry outlasts its socket, which may be closed before the proxy asks.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, struct connection);
	__type(value, struct opener);
} connections SEC(".maps");

__u64 identified;

// Never attached: the daemon runs it on a descriptor of its own.
SEC("raw_tp")
int witness_identify(struct bpf_raw_tracepoint_args *ctx)
{
	struct file *file = open_file(ctx->args[0]);

	identified = (__u64)BPF_CORE_READ(file, f_inode);
	return 0;
}

static __always_inline int is_loopback(struct bpf_sock_ops *ctx)
{
	if (bpf_ntohl(ctx->remote_ip4) >> 24 == 127) // mapped or not
		return 1;
	return ctx->family == AF_INET6 && !ctx->remote_ip6[0] && !ctx->remote_ip6[1] && !ctx->remote_ip6[2] &&
	       ctx->remote_ip6[3] == bpf_htonl(1);
}

static __always_inline void note_opener(struct bpf_sock_ops *ctx, struct bpf_sock *sk, struct sock *sock)
{
	struct opener *opener = bpf_sk_storage_get(&openers, sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);
	struct task_struct *task = current_task();

	if (!opener)
		return;
	opener->executable = (__u64)BPF_CORE_READ(task, mm, exe_file, f_inode);
	opener->socket = BPF_CORE_READ(sock, sk_socket, file, f_inode, i_ino);
	opener->pid = inner_pid(task);
	name_program(&opener->program);
	if (is_loopback(ctx))
		bpf_sock_ops_cb_flags_set(ctx, ctx->bpf_sock_ops_cb_flags | BPF_SOCK_OPS_STATE_CB_FLAG);
}

static __always_inline void note_knock(__u32 port, struct opener *opener)
{
	struct sandbox *box = bpf_get_local_storage(&sandboxes, 0);
	__u64 *program = (__u64 *)opener->program;

	for (int i = 0; i < MAX_KNOCKS; i++) {
		struct knock *knock = &box->knocks[i];
		__u64 *known = (__u64 *)knock->program;
		if (knock->port == port && known[0] == program[0] && known[1] == program[1]) {
			__sync_fetch_and_add(&knock->count, 1);
			return;
		}
	}
	for (int i = 0; i < MAX_KNOCKS; i++) {
		struct knock *knock = &box->knocks[i];
		if (!knock->port) {
			knock->port = port;
			knock->count = 1;
			__builtin_memcpy(knock->program, program, PROGRAM_SIZE);
			return;
		}
	}
}

// Clients try ::1 before 127.0.0.1, and poll for a server that is starting.
static __always_inline void forget_knocks(__u32 port)
{
	struct sandbox *box = bpf_get_local_storage(&sandboxes, 0);

	for (int i = 0; i < MAX_KNOCKS; i++)
		if (box->knocks[i].port == port)
			box->knocks[i].port = 0;
}

SEC("sockops")
int witness_socket(struct bpf_sock_ops *ctx)
{
	__u32 op = ctx->op;

	if (op == BPF_SOCK_OPS_TCP_LISTEN_CB) {
		forget_knocks(ctx->local_port);
		return PASS;
	}
	if (op != BPF_SOCK_OPS_TCP_CONNECT_CB && (op != BPF_SOCK_OPS_STATE_CB || ctx->args[0] != BPF_TCP_SYN_SENT))
		return PASS;
	struct bpf_sock *sk = ctx->sk;
	struct sock *sock = sk ? (struct sock *)bpf_skc_to_tcp_sock(sk) : NULL;
	if (!sock)
		return PASS;
	if (op == BPF_SOCK_OPS_TCP_CONNECT_CB) {
		note_opener(ctx, sk, sock);
		return PASS;
	}
	__u32 port = bpf_ntohl(ctx->remote_port);
	struct opener *opener = bpf_sk_storage_get(&openers, sk, NULL, 0);
	if (ctx->args[1] == BPF_TCP_ESTABLISHED)
		forget_knocks(port);
	else if (opener && BPF_CORE_READ(sock, sk_err) == ECONNREFUSED)
		note_knock(port, opener);
	return PASS;
}

// Only the SYN has the source port that the proxy sees: when two connections
// from one port are redirected to it, NAT gives the second another.
SEC("cgroup_skb/egress")
int witness_packet(struct __sk_buff *skb)
{
	struct bpf_sock *sk = skb->sk;

	if (!sk || sk->state != BPF_TCP_SYN_SENT || !(sk = bpf_sk_fullsock(sk)))
		return PASS;
	struct opener *opener = bpf_sk_storage_get(&openers, sk, NULL, 0);
	struct sandbox *box = bpf_get_local_storage(&sandboxes, 0);
	struct connection key = { .sandbox = box->id, .to_port = bpf_ntohs(sk->dst_port) };
	union {
		struct iphdr v4;
		struct ipv6hdr v6;
	} ip;
	__u32 header_size;
	if (!opener || bpf_skb_load_bytes(skb, 0, &ip, sizeof(ip)))
		return PASS;
	if (ip.v4.version == 4) {
		header_size = ip.v4.ihl * 4;
		key.from[2] = key.to[2] = bpf_htonl(0xffff);
		key.from[3] = ip.v4.saddr;
		key.to[3] = sk->dst_ip4;
	} else if (ip.v6.nexthdr == IPPROTO_TCP) {
		header_size = sizeof(ip.v6);
		__builtin_memcpy(key.from, &ip.v6.saddr, sizeof(key.from));
		__builtin_memcpy(key.to, &ip.v6.daddr, sizeof(key.to)); // IPv6 is never redirected
	} else {
		return PASS;
	}
	__be16 port;
	if (bpf_skb_load_bytes(skb, header_size, &port, sizeof(port)))
		return PASS;
	key.from_port = bpf_ntohs(port);
	bpf_map_update_elem(&connections, &key, opener, BPF_ANY);
	return PASS;
}
