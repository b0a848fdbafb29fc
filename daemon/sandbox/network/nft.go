package network

import (
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// A small vocabulary for rules. Each match loads register 1 and compares it.
type clause = []expr.Any

const (
	is    = expr.CmpOpEq
	isNot = expr.CmpOpNeq

	// Offsets in the IPv4 header.
	source      = 12
	destination = 16

	statusDestinationNAT = 1 << 5 // IPS_DST_NAT
)

func ourTable() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyINet, Name: "runeward"}
}

// addChain queues a base chain and returns the function that queues its rules.
func addChain(conn *nftables.Conn, name string, kind nftables.ChainType, hook *nftables.ChainHook, priority *nftables.ChainPriority) func(...clause) {
	chain := conn.AddChain(&nftables.Chain{Table: ourTable(), Name: name, Type: kind, Hooknum: hook, Priority: priority})
	return func(clauses ...clause) {
		conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: slices.Concat(clauses...)})
	}
}

func compare(load expr.Any, op expr.CmpOp, value []byte) clause {
	return clause{load, &expr.Cmp{Register: 1, Op: op, Data: value}}
}

func compareMasked(load expr.Any, mask []byte, op expr.CmpOp, value []byte) clause {
	masked := &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: uint32(len(mask)), Mask: mask, Xor: make([]byte, len(mask))}
	return append(clause{load}, compare(masked, op, value)...)
}

func meta(key expr.MetaKey) expr.Any { return &expr.Meta{Key: key, Register: 1} }

func word(value uint32) []byte { return binaryutil.NativeEndian.PutUint32(value) }

func ipv4(op expr.CmpOp) clause {
	return compare(meta(expr.MetaKeyNFPROTO), op, []byte{unix.NFPROTO_IPV4})
}

func protocol(number byte) clause { return compare(meta(expr.MetaKeyL4PROTO), is, []byte{number}) }

func toPort(number byte, port uint16) clause {
	load := &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2}
	return append(protocol(number), compare(load, is, binaryutil.BigEndian.PutUint16(port))...)
}

func addressIn(field uint32, prefix netip.Prefix) clause {
	load := &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: field, Len: 4}
	network := ipNet(prefix.Addr(), prefix.Bits())
	return append(ipv4(is), compareMasked(load, network.Mask, is, network.IP)...)
}

func toAddress(address netip.Addr) clause {
	return addressIn(destination, netip.PrefixFrom(address, 32))
}

// destinationType matches on an RTN constant.
func destinationType(op expr.CmpOp, kind uint32) clause {
	return compare(&expr.Fib{Register: 1, FlagDADDR: true, ResultADDRTYPE: true}, op, word(kind))
}

func loopback(key expr.MetaKey, op expr.CmpOp) clause {
	return compare(meta(key), op, word(loopbackIndex))
}

// tracked matches packets that have any of bits, or with isNot, none of them.
func tracked(key expr.CtKey, op expr.CmpOp, bits uint32) clause {
	versusZero := isNot
	if op == isNot {
		versusZero = is
	}
	return compareMasked(&expr.Ct{Register: 1, Key: key}, word(bits), versusZero, word(0))
}

func established(op expr.CmpOp) clause {
	return tracked(expr.CtKeySTATE, op, expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED)
}

func accept() clause { return clause{&expr.Verdict{Kind: expr.VerdictAccept}} }

func drop() clause { return clause{&expr.Verdict{Kind: expr.VerdictDrop}} }

func reject() clause {
	return clause{&expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_PORT_UNREACH}}
}

func redirect(port uint16) clause {
	return clause{&expr.Immediate{Register: 1, Data: binaryutil.BigEndian.PutUint16(port)}, &expr.Redir{RegisterProtoMin: 1}}
}
