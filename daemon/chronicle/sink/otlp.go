package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/chronicle"
)

const (
	logsPath = "/v1/logs"
	// recordsPerPost keeps the largest events within what collectors accept.
	recordsPerPost = 32
	// Severities, as OpenTelemetry numbers them.
	severityInfo, severityWarn, severityError = 9, 13, 17
)

type object = map[string]any

// postLogs speaks OTLP over HTTP, in JSON.
func (e *endpoint) postLogs(ctx context.Context, events []chronicle.Stored) (delivered int, _ error) {
	for batch := range slices.Chunk(events, recordsPerPost) {
		body, err := encodeLogs(batch)
		if err == nil {
			err = e.post(ctx, body)
		}
		if err != nil {
			return delivered, err
		}
		delivered += len(batch)
	}
	return delivered, nil
}

func encodeLogs(events []chronicle.Stored) ([]byte, error) {
	var records []object
	for _, stored := range events {
		var event evidence.Event
		if err := json.Unmarshal(stored.JSON, &event); err != nil {
			return nil, err
		}
		severity := map[string]int{"deny": severityWarn, "require-approval": severityWarn, "error": severityError}[event.Verdict]
		records = append(records, object{
			"timeUnixNano":   strconv.FormatInt(event.Time.UnixNano(), 10),
			"severityNumber": max(severity, severityInfo),
			"body":           object{"stringValue": string(bytes.TrimSpace(stored.JSON))},
			"attributes": []object{
				{"key": "runeward.seq", "value": object{"intValue": strconv.FormatUint(event.Seq, 10)}},
				attribute("runeward.session_id", event.SessionID), attribute("runeward.profile", event.Profile),
				attribute("runeward.tool", event.Tool), attribute("runeward.verdict", event.Verdict),
			},
		})
	}
	return json.Marshal(object{"resourceLogs": []object{{
		"resource":  object{"attributes": []object{attribute("service.name", "runeward"), attribute("service.version", api.Version)}},
		"scopeLogs": []object{{"scope": object{"name": "runeward.chronicle"}, "logRecords": records}},
	}}})
}

func attribute(key, text string) object {
	return object{"key": key, "value": object{"stringValue": text}}
}
