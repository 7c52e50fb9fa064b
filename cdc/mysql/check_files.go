package mysql

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// checkFiles looks at how each file begins. Damage further in is found when it is read.
func (l *checklist) checkFiles(globs []string) {
	const check = "binlog files"
	for _, glob := range globs {
		paths, _ := filepath.Glob(glob) // Validate has seen that it is well formed.
		found, before := 0, len(*l)
		for _, path := range paths {
			if strings.HasSuffix(path, ".index") {
				continue
			}
			found++
			if err := checkBinlogMagic(path); err != nil {
				l.fail(check, err)
			}
		}
		switch {
		case found == 0:
			l.refuse(check, "no file matches "+glob, "correct binlog_files; a relative path starts at the configuration file")
		case len(*l) == before:
			l.pass(check, fmt.Sprintf("%s matches %s", glob, english.Plural(found, "binlog", "")))
		}
	}
}

func checkBinlogMagic(path string) error {
	magic := make([]byte, 4)
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		_, err = io.ReadFull(file, magic)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return invalid("cannot "+err.Error(), "make it readable, or leave it out of binlog_files")
	case string(magic) == "\xfebin":
		return nil
	case string(magic) == "\xfdbin":
		return invalid(path+" is an encrypted binlog", "fetch it from the server with mysqlbinlog --read-from-remote-server --raw")
	}
	return invalid(path+" is not a binlog", "decompress it if it is compressed, or leave it out of binlog_files")
}
