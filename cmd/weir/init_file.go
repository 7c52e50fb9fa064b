package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/weir/weir/cdc"
)

const configHead = `# Relative paths start at this file.
data_dir: ./state          # a cache; deleting it loses nothing
listen: 127.0.0.1:7420     # status, probes and metrics
lake:
  warehouse: ./lake        # the Iceberg tables, and their catalog in catalog.db
pipelines:
  - name: %q
    commit_interval: 5s    # shorter gives fresher tables, and more files
    source:
`

const mysqlTemplate = `      mysql: %q
      # database.table patterns, in which * and ? are wildcards
      tables: [%s]
`

func configText(name, url string, patterns []string) string {
	return fmt.Sprintf(configHead+mysqlTemplate, name, url, quoteAll(patterns...))
}

// pipelineNameFor returns the valid name that is most like text.
func pipelineNameFor(text string) string {
	name := strings.TrimLeft(regexp.MustCompile(`[^a-z0-9_-]+`).ReplaceAllString(strings.ToLower(text), "-"), "-_")
	return cmp.Or(name[:min(len(name), 63)], "main")
}

// writeConfigFile leaves either the whole new file or what was there before.
func writeConfigFile(path, text string, replace bool) error {
	var err error
	if replace {
		draft := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
		if err = createFile(draft, text); err == nil {
			err = os.Rename(draft, path)
			_ = os.Remove(draft) // It is only there if the rename failed.
		}
	} else if err = createFile(path, text); errors.Is(err, fs.ErrExist) {
		return fileExists(path)
	}
	if err != nil {
		return &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "name a file in a folder that you may write to, with -c", Err: err}
	}
	return nil
}

func createFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(path) // The first error says more.
	}
	return err
}

func fileExists(path string) error {
	return &cdc.Problem{Cause: path + " already exists", Remedy: "replace it with --force, or name another file with -c"}
}
