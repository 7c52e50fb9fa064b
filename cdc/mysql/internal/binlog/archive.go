package binlog

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
)

const archivePoll = time.Second

// Archive is a feed of binlog files. Like a server, it names each file with a
// rotation, and sends heartbeats once it has nothing more.
type Archive struct {
	globs []string
	stop  chan struct{}
	// name and offset are where the next event is expected.
	name   string
	offset int64

	file   *os.File
	reader *bufio.Reader
	queued [][]byte
	buffer []byte
	idle   bool
}

// NewArchive starts at a position, or at the first file.
func NewArchive(globs []string, from cdc.Position) *Archive {
	return &Archive{globs: globs, stop: make(chan struct{}), name: from.File, offset: max(from.Offset, FirstOffset)}
}

// Close releases the open file.
func (a *Archive) Close() {
	if a.file != nil {
		_ = a.file.Close() // It was only read.
		a.file = nil
	}
}

// Interrupt implements [Feed]. It is called once.
func (a *Archive) Interrupt() { close(a.stop) }

// Ready implements [Feed].
func (a *Archive) Ready() bool { return !a.idle }

// Next implements [Feed].
func (a *Archive) Next() ([]byte, error) {
	if a.idle {
		select {
		case <-a.stop:
			return nil, io.EOF
		case <-time.After(archivePoll):
			a.idle = false
		}
	}
	for len(a.queued) == 0 && !a.idle {
		if a.file == nil {
			if err := a.open(); err != nil {
				return nil, err
			}
		} else if event, err := a.read(); event != nil || err != nil {
			return event, err
		}
	}
	if a.idle {
		return madeUp(TypeHeartbeat, nil), nil
	}
	event := a.queued[0]
	a.queued = a.queued[1:]
	return event, nil
}

// read returns no event at the end of a file.
func (a *Archive) read() ([]byte, error) {
	event, err := readEvent(a.reader, a.buffer)
	switch {
	case errors.Is(err, io.EOF):
		// A server that crashed wrote no last event, and went on in the next file.
		paths, err := ListArchive(a.globs)
		if a.idle = len(paths) == 0 || FileNumber(paths[len(paths)-1]) <= FileNumber(a.name); !a.idle {
			a.moveOn()
		}
		a.Close()
		return nil, err
	case err != nil:
		return nil, a.unreadable(err)
	case event[4] == TypeRotate || event[4] == typeStop:
		if a.offset += int64(len(event)); FileNumber(a.name) != 0 {
			a.moveOn()
			a.Close()
		}
		return nil, nil
	}
	if a.offset += int64(len(event)); cap(event) <= keptBuffer {
		a.buffer = event
	}
	if le.Uint32(event[13:]) != uint32(a.offset) && le.Uint32(event[13:]) != 0 {
		return nil, corrupt("an event is not where its header says")
	}
	return event, nil
}

func (a *Archive) moveOn() {
	dot := strings.LastIndexByte(a.name, '.') + 1
	a.name, a.offset = fmt.Sprintf("%s%0*d", a.name[:dot], len(a.name)-dot, FileNumber(a.name)+1), FirstOffset
	a.queueRotation()
}

func (a *Archive) queueRotation() {
	a.queued = append(a.queued, madeUp(TypeRotate, append(le.AppendUint64(nil, uint64(a.offset)), a.name...)))
}

func (a *Archive) open() error {
	paths, err := ListArchive(a.globs)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(paths, func(path string) bool { return FileNumber(path) >= FileNumber(a.name) })
	switch {
	case i < 0 && a.name == "":
		return problem("no file matches binlog_files", "correct it; a relative path starts at the configuration file")
	case i < 0:
		a.idle = true
		return nil
	case a.name != "" && FileNumber(paths[i]) != FileNumber(a.name):
		return problem(fmt.Sprintf("the archive lacks %s, which comes before %s", a.name, filepath.Base(paths[i])), "put it back, since its changes cannot be skipped")
	}
	if err := CheckFile(paths[i]); err != nil {
		return err
	}
	if a.file, err = os.Open(paths[i]); err != nil {
		return err
	}
	a.name = filepath.Base(paths[i])
	format, err := readEvent(io.NewSectionReader(a.file, FirstOffset, maxEventSize), nil)
	if err != nil {
		return a.unreadable(err)
	}
	if format[17] &^= flagInUse; format[4] != TypeFormat || !sealed(format) && format[len(format)-checksumSize-1] != 0 {
		return a.unreadable(corrupt("its first event is not a format description"))
	}
	a.queueRotation()
	a.queued, a.offset = append(a.queued, format), max(a.offset, FirstOffset+int64(len(format)))
	if size, err := a.file.Seek(0, io.SeekEnd); err != nil || size < a.offset {
		return a.unreadable(cmp.Or(err, io.ErrUnexpectedEOF))
	}
	a.reader = bufio.NewReaderSize(io.NewSectionReader(a.file, a.offset, 1<<62), blockSize)
	return nil
}

func (a *Archive) unreadable(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = errors.New("it ends in the middle of an event")
	}
	return problem(fmt.Sprintf("%s cannot be read from offset %d on (%v)", a.name, a.offset, err), "replace it with a whole copy")
}

func madeUp(eventType byte, body []byte) []byte {
	event := make([]byte, headerSize, headerSize+len(body)+checksumSize)
	event[4], event[17] = eventType, flagArtificial
	le.PutUint32(event[9:], uint32(cap(event)))
	event = append(event, body...)
	return le.AppendUint32(event, crc32.ChecksumIEEE(event))
}
