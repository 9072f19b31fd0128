package loopback

import "net/url"

// Private reports whether nobody on the network can read a request to a URL: it is https, or http on loopback.
func Private(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http" && Is(u.Hostname()))
}
