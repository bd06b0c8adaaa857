package retries

// This file gives every try all of the standard input, since one that read only the rest could succeed on a part of the work.

import (
	"io"
	"os"
	"sync"
)

const mostKeptMiB = 64

// replay is an input that can be read from its start again.
type replay struct {
	source io.ReaderAt
	start  int64
	pipe   [2]*os.File // of the latest try
}

// newReplay returns nil for a terminal or another device, which is left to the step.
func newReplay(input *os.File) *replay {
	info, err := input.Stat()
	if err != nil || info.Mode()&os.ModeDevice != 0 {
		return nil
	}
	if start, err := input.Seek(0, io.SeekCurrent); err == nil {
		return &replay{source: input, start: start}
	}
	return &replay{source: &keptPipe{pipe: input}}
}

func (r *replay) isWhole() bool {
	kept, isPipe := r.source.(*keptPipe)
	return !isPipe || kept.isWhole()
}

// open returns the next try's input.
func (r *replay) open() (*os.File, error) {
	_, _ = r.pipe[1].Close(), r.pipe[0].Close() // ends the copying for the try before
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	r.pipe = [2]*os.File{reader, writer}
	go func() {
		defer writer.Close()
		buffer := make([]byte, 64<<10)
		for offset := r.start; ; {
			count, err := r.source.ReadAt(buffer, offset)
			if _, broken := writer.Write(buffer[:count]); err != nil || broken != nil {
				return
			}
			offset += int64(count)
		}
	}()
	return reader, nil
}

// keptPipe remembers what it has read, up to a limit. Its ReadAt returns whatever is there, like Read.
type keptPipe struct {
	pipe    *os.File
	reading sync.Mutex // an earlier try's copying may still wait for the pipe

	mutex sync.Mutex
	kept  []byte
	total int64
}

func (k *keptPipe) isWhole() bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.total == int64(len(k.kept))
}

func (k *keptPipe) recall(buffer []byte, offset int64) int {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return copy(buffer, k.kept[min(offset, int64(len(k.kept))):])
}

func (k *keptPipe) ReadAt(buffer []byte, offset int64) (int, error) {
	if count := k.recall(buffer, offset); count > 0 {
		return count, nil
	}
	k.reading.Lock()
	defer k.reading.Unlock()
	if count := k.recall(buffer, offset); count > 0 {
		return count, nil
	}
	count, err := k.pipe.Read(buffer)
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.total == int64(len(k.kept)) && k.total < mostKeptMiB<<20 {
		k.kept = append(k.kept, buffer[:count]...)
	}
	k.total += int64(count)
	return count, err
}
