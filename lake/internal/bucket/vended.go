package bucket

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	icebergio "github.com/apache/iceberg-go/io"
)

// Merge adds what a catalog vended to the user's own properties, and says when it
// expires, if it does. It returns nil if that changes nothing.
//
// Vended credentials replace the user's, and the user's other settings win. Only
// known names are taken, so that a catalog cannot name a proxy or a local file.
func Merge(own, vended Properties) (merged Properties, expires time.Time) {
	credential := func(name string) bool {
		return strings.HasPrefix(name, icebergio.ADLSSasTokenPrefix) || strings.HasPrefix(name, icebergio.ADLSConnectionStringPrefix) || slices.Contains([]string{
			icebergio.S3AccessKeyID, icebergio.S3SecretAccessKey, icebergio.S3SessionToken, icebergio.GCSOAuthToken,
			icebergio.ADLSSharedKeyAccountName, icebergio.ADLSSharedKeyAccountKey,
		}, name)
	}
	settings := []string{icebergio.S3EndpointURL, icebergio.S3Region, icebergio.S3ClientRegion, S3PathStyle, S3Encryption, S3KMSKey, icebergio.GCSServiceHost}
	merged, hasCredentials := Properties{}, false
	for name, value := range vended {
		if credential(name) || slices.Contains(settings, name) {
			merged[name], hasCredentials = value, hasCredentials || credential(name)
		}
		if millis, err := strconv.ParseInt(value, 10, 64); err == nil && strings.Contains(name, "token-expires-at") {
			if at := time.UnixMilli(millis); expires.IsZero() || at.Before(expires) {
				expires = at
			}
		}
	}
	for name, value := range own {
		if !hasCredentials || !credential(name) {
			merged[name] = value
		}
	}
	if maps.Equal(merged, own) {
		return nil, time.Time{}
	}
	return merged, expires
}
