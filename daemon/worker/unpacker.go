package worker

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/identity"
)

// Unpack is runeward-tools as root of a user namespace on an owner's range, with no network.
const Unpack Role = "unpack-worker"

// CallUnpacker runs one call in an [Unpack] process of its own, which is gone when this returns.
func (p *Pool) CallUnpacker(ctx context.Context, owner identity.Owner, call string, request, result any, given ...*os.File) error {
	command := newCommand(Unpack, identity.User{})
	ids := []syscall.SysProcIDMap{owner.NamespaceMap()}
	attributes := command.SysProcAttr
	attributes.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET
	attributes.UidMappings, attributes.GidMappings, attributes.GidMappingsEnableSetgroups = ids, ids, true
	link, far, err := wire.Pair()
	if err != nil {
		return err
	}
	defer link.Close()
	command.ExtraFiles = []*os.File{far}
	if err = p.runTools(command); err == nil {
		err = p.spawner.Do(command.Start)
	}
	if wire.CloseFiles(command.ExtraFiles); err != nil {
		return fmt.Errorf("start %s: %w", Unpack, err)
	}
	kill := func() { _ = command.Process.Kill() }
	defer func() {
		kill()
		_ = command.Wait()
	}()
	defer context.AfterFunc(ctx, kill)()
	return link.Call(call, request, result, given...)
}
