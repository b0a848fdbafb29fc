package hostconfig

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// minimumSize catches a number that has lost its unit.
const minimumSize = 1 << 20

// maximumProcesses is the most that the kernel's pids.max takes.
const maximumProcesses = 1 << 22

// size is written like "768m" or "20g". "0" means no limit.
type size struct{ bytes int64 }

func (s *size) UnmarshalText(text []byte) (err error) {
	s.bytes, err = units.RAMInBytes(string(text))
	// "0.5" rounds to no bytes, and must not pass for no limit.
	isZero := !bytes.ContainsAny(text, "123456789")
	if err != nil || s.bytes < minimumSize && (s.bytes != 0 || !isZero) {
		return fmt.Errorf(`%q is not a size such as "768m" or "20g", or "0" for no limit`, text)
	}
	return nil
}

// duration is written like "90s", "1h30m" or "14d".
type duration struct{ value time.Duration }

func (d *duration) UnmarshalText(text []byte) (err error) {
	if days, ok := strings.CutSuffix(string(text), "d"); ok {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		d.value = time.Duration(count) * 24 * time.Hour
	} else {
		d.value, err = time.ParseDuration(string(text))
	}
	if err != nil || d.value < time.Second {
		return fmt.Errorf(`%q is not a duration of a second or more, such as "10m" or "14d"`, text)
	}
	return nil
}
