package embed

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	defaultEndpoint = "https://huggingface.co"
	downloadTimeout = 30 * time.Minute
)

// download completes the snapshot of a commit, or without one, of the commit that the revision names now.
func (r repository) download(ctx context.Context, commit string, downloading func(file string)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	if commit == "" {
		response, err := r.request(ctx, http.MethodHead, r.revision, configFile)
		if err != nil {
			return "", err
		}
		response.Body.Close()
		if commit = hubHeader(response).Get("X-Repo-Commit"); !commitHash.MatchString(commit) {
			return "", errors.New("the server names no commit, as a hub would")
		}
		if err := store(r.ref(), strings.NewReader(commit), ""); err != nil {
			return "", err
		}
	}
	for _, file := range r.missing(commit) {
		downloading(file)
		if err := r.downloadFile(ctx, commit, file); err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
	}
	return commit, nil
}

func (r repository) downloadFile(ctx context.Context, commit, file string) error {
	response, err := r.request(ctx, http.MethodGet, commit, file)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	header := hubHeader(response)
	// The tag of a large file is its SHA-256.
	digest := strings.Trim(cmp.Or(header.Get("X-Linked-Etag"), header.Get("Etag")), `"`)
	if len(digest) != 2*sha256.Size {
		digest = ""
	}
	return store(filepath.Join(r.snapshot(commit), file), response.Body, digest)
}

func (r repository) request(ctx context.Context, method, revision, file string) (*http.Response, error) {
	endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), defaultEndpoint), "/")
	request, err := http.NewRequestWithContext(ctx, method, endpoint+"/"+r.name+"/resolve/"+revision+"/"+file, nil)
	if err != nil {
		return nil, errors.New("HF_ENDPOINT is not a URL")
	}
	if token := os.Getenv("HF_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // The URL may be signed.
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("the hub answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return response, nil
}

// hubHeader is that of the hub's last answer. The store that it redirects to has tags of its own.
func hubHeader(response *http.Response) http.Header {
	for response.Header.Get("X-Repo-Commit") == "" && response.Request.Response != nil {
		response = response.Request.Response
	}
	return response.Header
}

// store writes a file whole or not at all. An empty digest is not checked.
func store(path string, content io.Reader, digest string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".incomplete-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(content, maxWeightsBytes+1))
	switch err = errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); {
	case err != nil:
		return err
	case size > maxWeightsBytes:
		return errors.New("it is larger than 1 GiB")
	case digest != "" && digest != hex.EncodeToString(hash.Sum(nil)):
		return errors.New("it does not have the SHA-256 that the hub gives")
	}
	return os.Rename(file.Name(), path)
}
