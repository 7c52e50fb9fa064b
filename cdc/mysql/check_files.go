package mysql

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/cdc/mysql/internal/binlog"
)

func (l *checklist) checkFiles(globs []string) {
	const check = "binlog files"
	for _, glob := range globs {
		before := len(*l)
		paths, err := binlog.ListArchive([]string{glob})
		if err != nil {
			l.fail(check, err)
			continue
		}
		for i, path := range paths {
			if len(globs) == 1 && i > 0 && binlog.FileNumber(path) > binlog.FileNumber(paths[i-1])+1 {
				l.refuse(check, fmt.Sprintf("a file is missing between %s and %s", paths[i-1], path), "put it back, since its changes cannot be skipped")
			}
			if err := binlog.CheckFile(path); err != nil {
				l.fail(check, err)
			}
		}
		switch {
		case len(paths) == 0:
			l.refuse(check, "no file matches "+glob, "correct binlog_files; a relative path starts at the configuration file")
		case len(*l) == before:
			l.pass(check, fmt.Sprintf("%s matches %s", glob, english.Plural(len(paths), "binlog", "")))
		}
	}
}
