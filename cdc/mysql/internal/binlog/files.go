package binlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// ListArchive returns the files that globs match, in the order that a server wrote them.
func ListArchive(globs []string) ([]string, error) {
	var paths []string
	for _, glob := range globs {
		matches, err := filepath.Glob(glob)
		if err != nil {
			return nil, err
		}
		paths = append(paths, slices.DeleteFunc(matches, func(path string) bool { return strings.HasSuffix(path, ".index") })...)
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(cmp.Compare(FileNumber(a), FileNumber(b)), cmp.Compare(a, b)) })
	paths = slices.Compact(paths)
	for i := 1; i < len(paths); i++ {
		switch number := FileNumber(paths[i-1]); number {
		case 0:
			return nil, cmp.Or(CheckFile(paths[i-1]), problem(paths[i-1]+" has no number, so its place among the binlogs is not known",
				"give it the name that the server did, such as binlog.000007, or leave it out of binlog_files"))
		case FileNumber(paths[i]):
			return nil, problem(fmt.Sprintf("%s and %s have the same number", paths[i-1], paths[i]), "let binlog_files match one server's binlogs, once each")
		}
	}
	return paths, nil
}

// CheckFile looks at how a file begins. Damage further in is found when it is read.
func CheckFile(path string) error {
	magic := make([]byte, FirstOffset)
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		_, err = io.ReadFull(file, magic)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return problem("cannot "+err.Error(), "make it readable, or leave it out of binlog_files")
	case string(magic) == "\xfebin":
		return nil
	case string(magic) == "\xfdbin":
		return problem(path+" is an encrypted binlog", "fetch it from the server with mysqlbinlog --read-from-remote-server --raw")
	}
	return problem(path+" is not a binlog", "decompress it if it is compressed, or leave it out of binlog_files")
}

func problem(cause, remedy string) error {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
}
