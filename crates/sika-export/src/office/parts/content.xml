<p:cSld name="Title and content">
  <p:spTree>
    @GROUP@
    <p:sp>
      <p:nvSpPr><p:cNvPr id="2" name="Title"/><p:cNvSpPr><a:spLocks noGrp="1"/></p:cNvSpPr><p:nvPr><p:ph type="title"/></p:nvPr></p:nvSpPr>
      <p:spPr></p:spPr>
      <p:txBody>
        <a:bodyPr/>
        <a:p><a:r><a:rPr lang="en-US"/><a:t>Title</a:t></a:r></a:p>
      </p:txBody>
    </p:sp>
    <p:sp>
      <p:nvSpPr><p:cNvPr id="3" name="Text"/><p:cNvSpPr><a:spLocks noGrp="1"/></p:cNvSpPr><p:nvPr><p:ph idx="1"/></p:nvPr></p:nvSpPr>
      <p:spPr></p:spPr>
      <p:txBody>
        <a:bodyPr/>
        <a:p><a:r><a:rPr lang="en-US"/><a:t>Text</a:t></a:r></a:p>
      </p:txBody>
    </p:sp>
    <p:sp>
      <p:nvSpPr><p:cNvPr id="4" name="Number"/><p:cNvSpPr><a:spLocks noGrp="1"/></p:cNvSpPr><p:nvPr><p:ph type="sldNum" idx="12"/></p:nvPr></p:nvSpPr>
      <p:spPr></p:spPr>
      <p:txBody>
        <a:bodyPr/>
        <a:p><a:fld id="{5B1D7A52-0C4E-4F7B-9A63-2E8F41C7D905}" type="slidenum"><a:rPr/><a:t>‹#›</a:t></a:fld></a:p>
      </p:txBody>
    </p:sp>
  </p:spTree>
</p:cSld>
