package coordinator

import (
	"path/filepath"
	"strings"

	"github.com/weir/weir/cdc"
)

// absolutePath starts a relative path at folder.
func absolutePath(folder, path string) (string, error) {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return "", &cdc.Problem{Cause: "only a shell knows what ~ means in a path", Remedy: "write ${HOME} instead"}
	case strings.Contains(path, "://"):
		return "", &cdc.Problem{Cause: "this is a URL where a local path belongs", Remedy: "write a path, such as ./name or /var/lib/weir/name"}
	case strings.ContainsAny(path, "\x00\r\n"):
		return "", &cdc.Problem{Cause: "the path holds a line break or a NUL", Remedy: "write it on one line, and in single quotes if it has backslashes"}
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Join(folder, path), nil
}

// quoteGlob returns the pattern that matches only path.
func quoteGlob(path string) string {
	if filepath.Separator != '\\' {
		path = strings.ReplaceAll(path, `\`, `\\`)
	}
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(path)
}

// folderHolds says whether path is folder or lies below it, as written or through links.
func folderHolds(folder, path string) bool {
	holds := func(folder, path string) bool {
		relative, err := filepath.Rel(folder, path)
		return err == nil && filepath.IsLocal(relative)
	}
	return holds(folder, path) || holds(followLinks(folder), followLinks(path))
}

// followLinks resolves as much of an absolute path as exists.
func followLinks(path string) string {
	for existing := path; existing != filepath.Dir(existing); existing = filepath.Dir(existing) {
		if resolved, err := filepath.EvalSymlinks(existing); err == nil {
			return filepath.Join(resolved, path[len(existing):])
		}
	}
	return path
}
