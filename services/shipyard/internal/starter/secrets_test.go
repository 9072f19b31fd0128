package starter

import (
	"strings"
	"testing"
)

func TestWhatLooksSecret(t *testing.T) {
	for want, names := range map[bool]string{
		true: `auth_user.password users.password_digest users.encrypted_password User.passwordHash users.reset_password_token users.otp_secret
			apps.client_secret apps.apiKey hooks.signing_key authtoken_token.key django_session.session_key django_session.session_data
			users.email_change_token_new api_keys.hash users.pw_hash users.recovery_codes cards.cvv keys.private_key users.salt s3.secret_access_key`,
		false: `settings.key settings.value commits.hash oauth.token_type keys.public_key payments.idempotency_key users.bypass trips.passenger
			products.code staff.secretary orders.shipping sessions.user_agent users.password_hint_shown monkeys.code`,
	} {
		for name := range strings.FieldsSeq(names) {
			if table, column, _ := strings.Cut(name, "."); LooksSecret(table, column) != want {
				t.Errorf("%s looks secret: %v, want %v", name, !want, want)
			}
		}
	}
}
