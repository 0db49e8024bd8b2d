"""Makes an Active Directory domain in a folder, with the system's Python and Samba's library. It starts no server.

This takes seconds on the host, and minutes in the guest.
"""

import logging
import sys
from pathlib import Path

from samba.auth import system_session
from samba.dsdb import DS_DOMAIN_FUNCTION_2008_R2
from samba.net import Net
from samba.provision import provision
from servers import PASSWORD

# A normal account whose tickets have no group list, which a file server outside the domain could not read.
_SERVICE_ACCOUNT = 0x200 | 0x2000000
_AES = 0x18

folder = Path(sys.argv[1])
domain = provision(
    logging.getLogger(),
    system_session(),
    targetdir=str(folder),
    realm="CORP.TEST",
    domain="CORP",
    hostname="dc",
    hostip="10.0.0.1",
    hostip6="::1",
    serverrole="dc",
    dns_backend="NONE",
    dom_for_fun_level=DS_DOMAIN_FUNCTION_2008_R2,
    skip_sysvolacl=True,
)
domain.samdb.newuser("bench", PASSWORD)
domain.samdb.newuser("files", "Service-1-key")
domain.samdb.modify_ldif(f"""dn: CN=files,CN=Users,DC=corp,DC=test
changetype: modify
replace: servicePrincipalName
servicePrincipalName: cifs/svm.corp.test
-
replace: userAccountControl
userAccountControl: {_SERVICE_ACCOUNT}
-
replace: msDS-SupportedEncryptionTypes
msDS-SupportedEncryptionTypes: {_AES}
""")
__import__("samba.dckeytab")  # It gives Net its export_keytab.
Net(None, domain.lp).export_keytab(keytab=str(folder / "files.keytab"), principal="cifs/svm.corp.test")
