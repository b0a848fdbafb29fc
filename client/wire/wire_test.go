package wire

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/runeward/runeward/client/api"
)

func link(t *testing.T) (*Conn, *Conn) {
	t.Helper()
	near, file, err := Pair()
	if err != nil {
		t.Fatal(err)
	}
	far, err := FromFile(file)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func TestCallKeepsBytesTimesAndErrors(t *testing.T) {
	near, far := link(t)
	go func() {
		_, _ = far.Serve(map[string]Handler{
			"echo": Handle(func(_ *Conn, task api.Task) (api.Task, error) { return task, nil }),
			"fail": Handle(func(*Conn, any) (any, error) { return nil, api.Errorf(api.KindBusy, "busy").WithFix("wait") }),
		})
	}()
	sent := api.Task{Folder: "/a\xff\n" + strings.Repeat("x", 1<<20), Created: time.Now()}
	var got api.Task
	if err := near.Call("echo", sent, &got); err != nil || got.Folder != sent.Folder || !got.Created.Equal(sent.Created) {
		t.Errorf("echo changed the task: %v", err)
	}
	if err := near.Call("fail", nil, nil); !api.IsKind(err, api.KindBusy) || api.AsError(err).Fix != "wait" {
		t.Errorf("fail: got %v", err)
	}
	if err := near.Call("absent", nil, nil); !api.IsKind(err, api.KindRequest) {
		t.Errorf("unknown request: got %v", err)
	}
}

func TestFilesStayWithTheirMessage(t *testing.T) {
	near, far := link(t)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if err := errors.Join(near.Send("bare", 1), near.Send("laden", 2, writer), writer.Close()); err != nil {
		t.Fatal(err)
	}
	for want := range 2 {
		message, err := far.Receive()
		if err != nil || len(message.Files) != want {
			t.Fatalf("message %d: %+v, %v", want, message, err)
		}
		for _, file := range message.Files {
			_, _ = file.WriteString("through")
		}
		message.Close()
	}
	if text, _ := io.ReadAll(reader); string(text) != "through" {
		t.Errorf("read %q", text)
	}
}

func TestOversizedFrameIsRefused(t *testing.T) {
	near, far := link(t)
	far.SetLimit(100)
	if err := near.Send("big", strings.Repeat("x", 200)); err != nil {
		t.Fatal(err)
	}
	if _, err := far.Receive(); err == nil || !strings.Contains(err.Error(), "limit is 100") {
		t.Errorf("got %v", err)
	}
}
