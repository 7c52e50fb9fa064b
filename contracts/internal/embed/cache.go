package embed

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// Recommended is the model that matching is tuned for.
const Recommended = "sentence-transformers/all-MiniLM-L6-v2"

var (
	modelName  = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.-]*))?$`)
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
	modelFiles = []string{configFile, vocabularyFile, weightsFile}
)

// IsName reports whether text could name a model on Hugging Face.
func IsName(text string) bool { return modelName.MatchString(text) }

// Find returns the folder of a model, which is given as a folder or as OWNER/NAME[@REVISION] on
// Hugging Face. It shares the cache of Hugging Face's own clients, and asks the hub only for what
// that lacks. It calls downloading before each file that it fetches.
func Find(ctx context.Context, model string, downloading func(file string)) (string, error) {
	if info, err := os.Stat(model); err == nil && info.IsDir() {
		return model, nil
	}
	parts := modelName.FindStringSubmatch(model)
	if parts == nil {
		return "", &cdc.Problem{
			Cause:  fmt.Sprintf("the model %q is neither a folder nor a name on Hugging Face", model),
			Remedy: "give a folder, or a name such as " + Recommended, Permanent: true,
		}
	}
	cache, err := cacheFolder()
	if err != nil {
		return "", &cdc.Problem{Cause: "there is no folder to keep models in", Remedy: "set HF_HOME", Err: err, Permanent: true}
	}
	r := repository{parts[1], cmp.Or(parts[2], "main"), filepath.Join(cache, "models--"+strings.Replace(parts[1], "/", "--", 1))}
	commit := r.cachedCommit()
	if commit != "" && len(r.missing(commit)) == 0 {
		return r.snapshot(commit), nil
	}
	if slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv("HF_HUB_OFFLINE"))) {
		return "", &cdc.Problem{
			Cause:  fmt.Sprintf("the model %s is not in %s, and HF_HUB_OFFLINE is set", model, cache),
			Remedy: "unset that, or give the model's folder", Permanent: true,
		}
	}
	if commit, err = r.download(ctx, commit, downloading); err != nil {
		return "", &cdc.Problem{
			Cause:  fmt.Sprintf("cannot download the model %s: %v", model, err),
			Remedy: "check its name, HF_ENDPOINT, HF_TOKEN and HF_HOME, or give the model's folder", Err: err,
		}
	}
	return r.snapshot(commit), nil
}

func cacheFolder() (string, error) {
	if folder := cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE")); folder != "" {
		return folder, nil
	}
	if folder := os.Getenv("HF_HOME"); folder != "" {
		return filepath.Join(folder, "hub"), nil
	}
	if folder := os.Getenv("XDG_CACHE_HOME"); folder != "" {
		return filepath.Join(folder, "huggingface", "hub"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".cache", "huggingface", "hub"), err
}

// repository is one revision of a model, and its folder in the cache.
type repository struct{ name, revision, folder string }

func (r repository) snapshot(commit string) string {
	return filepath.Join(r.folder, "snapshots", commit)
}

func (r repository) ref() string { return filepath.Join(r.folder, "refs", r.revision) }

// cachedCommit is empty if the cache does not know the revision.
func (r repository) cachedCommit() string {
	if commitHash.MatchString(r.revision) {
		return r.revision
	}
	text, _ := readText(r.ref())
	return commitHash.FindString(strings.TrimSpace(string(text)))
}

func (r repository) missing(commit string) []string {
	return slices.DeleteFunc(slices.Clone(modelFiles), func(file string) bool {
		_, err := os.Stat(filepath.Join(r.snapshot(commit), file))
		return err == nil
	})
}
