package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/runeward/runeward/daemon/chronicle"
)

const (
	answerTime = 10 * time.Second
	maxAnswer  = 64 << 10
)

// An endpoint takes JSON over HTTP.
type endpoint struct {
	url    *url.URL
	header http.Header
}

func (e *endpoint) postEach(ctx context.Context, events []chronicle.Stored) (int, error) {
	for i, event := range events {
		if err := e.post(ctx, event.JSON); err != nil {
			return i, err
		}
	}
	return len(events), nil
}

// post fails with words that any user may read in doctor: they hold nothing of the URL's path or the answer's text.
func (e *endpoint) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL is not valid")
	}
	request.Header = e.header.Clone()
	// A redirect would take the events and the header where the administrator has not sent them.
	client := http.Client{Timeout: answerTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswer) // so that the connection can be kept
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answers with status %d", response.StatusCode)
	}
	return nil
}
