package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	clientTimeout  = 3 * time.Second
	maxStatusBytes = 64 << 20
)

// GetStatus asks the node at a loopback address. It uses no proxy and follows no redirect.
func GetStatus(ctx context.Context, address string) (Status, error) {
	address, err := LoopbackAddress(address)
	if err != nil {
		return Status{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, clientTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+statusPath, nil)
	if err != nil {
		return Status{}, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return Status{}, err
	}
	defer response.Body.Close()
	var status Status
	err = json.NewDecoder(io.LimitReader(response.Body, maxStatusBytes)).Decode(&status)
	if err != nil || response.StatusCode != http.StatusOK || status.Node == nil {
		return Status{}, fmt.Errorf("what answers at %s is not a Weir node", address)
	}
	return status, nil
}
