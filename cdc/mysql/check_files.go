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
		for _, path := range paths {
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
